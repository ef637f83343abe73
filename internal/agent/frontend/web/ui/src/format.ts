import type { Usage } from "./types";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
export const short = (n: number) => compact.format(n);
export const number = (n: number) => n.toLocaleString("en");
export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const sent = (usage: Usage) => usage.inputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
export const cached = (usage: Usage) => `${Math.floor((100 * (usage.cacheReadTokens ?? 0)) / Math.max(1, sent(usage)))}%`;

const time = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
export const clock = (at: string | number) => time.format(new Date(at));
const date = new Intl.DateTimeFormat([], { dateStyle: "medium" });
export const day = (at: string | number) => date.format(new Date(at));
/** The time, with the day unless that is today. */
export const moment = (at: string | number) => (day(at) === day(Date.now()) ? clock(at) : `${day(at)} ${clock(at)}`);

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

export function ago(at: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

/** Spells out the characters that would hide or reorder a command or a diff. */
export const visible = (text = "") =>
  text
    .replaceAll("\r\n", "\n")
    .replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** The end of output that is still growing. */
export const lastLines = (text: string) => text.trimEnd().split("\n").slice(-12).join("\n");
