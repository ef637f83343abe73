import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

/** Its body is drawn only while it is open. */
export function Fold(props: { class: string; open?: boolean; summary: ComponentChildren; children: ComponentChildren }) {
  const [chosen, setChosen] = useState<boolean>();
  const open = chosen ?? props.open ?? false;
  return (
    <details class={props.class} open={open} onToggle={(e) => e.currentTarget.open !== open && setChosen(!open)}>
      <summary>{props.summary}</summary>
      {open && props.children}
    </details>
  );
}
