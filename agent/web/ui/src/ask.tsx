import { useState } from "preact/hooks";
import { post, report } from "./api";
import { Diff } from "./diff";
import { visible } from "./format";
import { Markdown } from "./markdown";
import type { Ask } from "./types";

/** An approval, a question or a plan. It takes no focus, so a key that was meant for the message cannot answer it. */
export function AskCard({ id, ask }: { id: string; ask: Ask }) {
  const [ticked, setTicked] = useState<number[]>([]);
  const [text, setText] = useState("");
  const answer = (chosen: number[], words = "") => post(`sessions/${id}/answer`, { ask: ask.id, chosen, text: words }).catch(report);
  const pick = (i: number) =>
    ask.many ? setTicked(ticked.includes(i) ? ticked.filter((t) => t !== i) : [...ticked, i].sort()) : answer([i]);
  return (
    <form
      class="ask"
      aria-label={ask.call ? "Approval" : "Question"}
      onSubmit={(event) => {
        event.preventDefault();
        answer(ticked, text);
      }}
    >
      <p role="alert">
        <span class="pill warn">{ask.call ? "Approval" : "Question"}</span> <b>{visible(ask.title)}</b>
      </p>
      <div class="subject">
        {ask.call && <pre>{`${ask.call.name}: ${visible(ask.call.subject)}`}</pre>}
        {ask.call?.diff && <Diff text={ask.call.diff} />}
        {ask.text && <Markdown text={ask.text} />}
      </div>
      <div class="actions">
        {ask.options?.map((option, i) => (
          <button
            key={option.label}
            type="button"
            class={ask.call && i === 0 ? "primary" : undefined}
            aria-pressed={ask.many ? ticked.includes(i) : undefined}
            onClick={() => pick(i)}
          >
            {option.label} {option.detail && <small>{option.detail}</small>}
          </button>
        ))}
      </div>
      {!ask.call && (
        <div class="actions">
          <input
            aria-label="Your own answer"
            placeholder="Answer in your own words"
            value={text}
            onInput={(e) => setText(e.currentTarget.value)}
          />
          <button type="submit" class="primary" disabled={!text.trim() && ticked.length === 0}>
            Answer
          </button>
        </div>
      )}
    </form>
  );
}
