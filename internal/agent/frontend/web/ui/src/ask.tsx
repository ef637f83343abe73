import { useEffect, useRef, useState } from "preact/hooks";
import { post, report } from "./api";
import { Diff } from "./diff";
import { visible } from "./format";
import { Markdown } from "./markdown";
import type { Ask } from "./types";

/** How long a question must be on the screen before it takes a yes. It is the same as AnswerDelay in the Go code. */
const answerDelayMs = 500;

/**
 * Reports whether an element has been reached, and whether answerDelayMs has passed since.
 * An element is not reached while its tab is hidden, or while it has to be scrolled to.
 */
function useSeen() {
  const element = useRef<HTMLDivElement>(null);
  const [reached, setReached] = useState<boolean>(); // undefined until the observer's first report
  const [seen, setSeen] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => setReached((was) => was || entries.some((entry) => entry.isIntersecting)));
    if (element.current) observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    const timer = reached ? setTimeout(() => setSeen(true), answerDelayMs) : undefined;
    return () => clearTimeout(timer);
  }, [reached]);
  return { element, reached, seen };
}

/** An approval, a question or a plan. It takes no focus, so a key that was meant for the message cannot answer it. */
export function AskCard({ id, ask }: { id: string; ask: Ask }) {
  const [ticked, setTicked] = useState<number[]>([]);
  const [text, setText] = useState("");
  const end = useSeen(); // the end of the command or path that is to be approved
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
        <div ref={end.element} class="end" />
        {ask.call?.diff && <Diff text={ask.call.diff} />}
        {ask.text && <Markdown text={ask.text} />}
      </div>
      <div class="actions">
        {ask.options?.map((option, i, all) => (
          <button
            key={option.label}
            type="button"
            class={ask.call && i === 0 ? "primary" : undefined}
            aria-pressed={ask.many ? ticked.includes(i) : undefined}
            disabled={!end.seen && !(ask.call && i === all.length - 1)}
            // The second click of a slow double click was meant for the question before.
            onClick={(event) => (ask.many || event.detail < 2) && pick(i)}
          >
            {option.label} {option.detail && <small>{option.detail}</small>}
          </button>
        ))}
        {end.reached === false && <small>Scroll to the end to allow it.</small>}
      </div>
      <div class="actions">
        <input
          aria-label={ask.call ? "Why not" : "Your own answer"}
          placeholder={ask.call ? "Or tell the model why not" : "Answer in your own words"}
          value={text}
          onInput={(e) => setText(e.currentTarget.value)}
        />
        <button type="submit" class={ask.call ? undefined : "primary"} disabled={!text.trim() && ticked.length === 0}>
          {ask.call ? "Deny with this reason" : "Answer"}
        </button>
      </div>
    </form>
  );
}
