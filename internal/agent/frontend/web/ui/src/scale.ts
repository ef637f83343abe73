/**
 * Places times on a line from 0 to 100. A pause between two of the times takes at
 * most `longest` milliseconds of it, so a night's break does not flatten the day's work.
 */
export function scale(times: number[], longest: (from: number) => number): (time: number) => number {
  const sorted = [...new Set(times)].sort((a, b) => a - b);
  const places = new Map<number, number>();
  let length = 0;
  sorted.forEach((time, i) => {
    const from = sorted[i - 1] ?? time;
    length += Math.min(time - from, longest(from));
    places.set(time, length);
  });
  return (time) => (length ? (100 * (places.get(time) ?? 0)) / length : 50);
}

/** Lets the arrow keys move through a list of buttons, of which only the current one is a tab stop. */
export function arrows(event: KeyboardEvent) {
  const row = event.currentTarget as HTMLElement;
  const rows = [...(row.parentElement?.querySelectorAll<HTMLElement>(":scope > button") ?? [])];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const next = step && rows[rows.indexOf(row) + step];
  if (!next) return;
  event.preventDefault();
  next.focus();
  next.click();
}
