import { Component } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Changes, Diff } from "./diff";
import { Fold } from "./fold";
import { duration, lastLines, visible } from "./format";
import { Markdown } from "./markdown";
import type { Call, Item, Update } from "./types";

/** How many items are drawn at first, and added each time the reader nears the top. */
const page = 20;

export function Transcript({ state, name, fork }: { state: Update; name: string; fork: (boundary: number) => void }) {
  const items = state.items ?? [];
  const [first, setFirst] = useState(Math.max(0, items.length - page));
  const box = useRef<HTMLElement>(null);
  const view = useRef({ following: true, top: 0, fromEnd: 0, first });

  useLayoutEffect(() => {
    const [el, v] = [box.current, view.current];
    if (el && v.following) el.scrollTop = el.scrollHeight;
    else if (el && v.first !== first) el.scrollTop = el.scrollHeight - v.fromEnd;
    v.first = first;
  });
  useEffect(() => {
    const observer = new ResizeObserver(() => view.current.following && box.current?.scrollTo(0, box.current.scrollHeight));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);

  const scrolled = (el: HTMLElement) => {
    const v = view.current;
    v.fromEnd = el.scrollHeight - el.scrollTop;
    v.following = v.fromEnd - el.clientHeight < 24 || (v.following && el.scrollTop >= v.top);
    v.top = el.scrollTop;
    if (el.scrollTop < 1200 && first > 0) setFirst(Math.max(0, first - page));
  };
  return (
    <section class="transcript" aria-label="Conversation" ref={box} onScroll={(e) => scrolled(e.currentTarget)}>
      <div class="column">
        {first > 0 && (
          <button type="button" class="quiet" onClick={() => setFirst(Math.max(0, first - page))}>
            Show earlier
          </button>
        )}
        {items.length === 0 && (
          <div class="blank">
            <h2>What should change in {name}?</h2>
            <p>dsh never overwrites what it has not seen.</p>
          </div>
        )}
        {items.slice(first).map((item) => (
          <Row key={item.index} item={item} fork={fork} />
        ))}
        {state.queued?.map((text) => (
          <div key={text} class="user queued">
            {text} <small>waits for the next step</small>
          </div>
        ))}
        {state.subagents?.map((doing) => (
          <p key={doing} class="note clip">
            {visible(doing.slice(0, 200))}
          </p>
        ))}
        {state.running && !state.ask && <p class="working">Working…</p>}
        {state.unfinished && <p class="note">This turn has not ended. Another dsh is running it, or was.</p>}
      </div>
    </section>
  );
}

type RowProps = { item: Item; fork: (boundary: number) => void };

class Row extends Component<RowProps> {
  shouldComponentUpdate(next: RowProps) {
    return next.item !== this.props.item;
  }

  render({ item, fork }: RowProps) {
    const { text = "", boundary } = item;
    switch (item.kind) {
      case "user":
        return (
          <div class="user">
            {visible(text)}
            {boundary && (
              <button type="button" class="quiet" onClick={() => fork(boundary)}>
                Fork before this
              </button>
            )}
          </div>
        );
      case "unsent":
        return (
          <div class="user queued">
            {visible(text)} <small>not sent</small>
          </div>
        );
      case "command":
        return <Command text={text} running={item.streaming} />;
      case "changes":
        return <Changes changes={item.changes ?? []} open />;
      case "answer":
        return <Markdown text={text} />;
      case "reasoning":
        return <Aside title={item.streaming ? "Thinking" : "Thought"} text={text} newest={item.streaming} />;
      case "notice":
        if (item.topic === "changes") return <p class="note changed">{visible(text.replace("Since you last looked:\n", ""))}</p>;
        return item.topic === "permissions" || item.topic === "environment" ? null : <Aside title={`Notice: ${item.topic}`} text={text} />;
      case "tool":
        return item.call && <Card call={item.call} />;
      case "info":
      case "problem":
        return <p class={`note ${item.kind}`}>{visible(text)}</p>;
      default:
        return null;
    }
  }
}

function Aside({ title, text, newest }: { title: string; text: string; newest?: boolean }) {
  const line = text
    .trim()
    .split("\n")
    .at(newest ? -1 : 0);
  const summary = (
    <>
      <b>{title}</b>
      <span class="clip">{visible(line?.slice(0, 200))}</span>
    </>
  );
  return (
    <Fold class="aside" summary={summary}>
      <p>{visible(text)}</p>
    </Fold>
  );
}

/** A shell command that the person has typed, with its output. */
function Command({ text, running }: { text: string; running?: boolean }) {
  const [line, ...rest] = text.split("\n");
  const output = rest.join("\n").trimEnd();
  const summary = (
    <>
      <b>you</b>
      <code class="clip">{visible(line)}</code>
    </>
  );
  return (
    <Fold class="card" open summary={summary}>
      {output && <pre>{visible(running ? lastLines(output) : output)}</pre>}
    </Fold>
  );
}

const marks = { waiting: "○", running: "●", done: "✓", failed: "✕", refused: "⊘" };

function Card({ call }: { call: Call }) {
  const changed = call.state === "done" && call.diff;
  const live = call.state === "running" && call.output && lastLines(call.output);
  const short = call.name === "bash" && (call.output?.length ?? Infinity) < 600;
  const summary = (
    <>
      <span class="mark" role="img" aria-label={call.state}>
        {marks[call.state]}
      </span>
      <b>{call.name}</b>
      <code class="clip">{visible(call.subject)}</code>
      {changed && (
        <small>
          <ins>+{call.added ?? 0}</ins> <del>−{call.removed ?? 0}</del>
        </small>
      )}
      {call.state === "refused" && <span class="pill warn">refused</span>}
      {(call.millis ?? 0) >= 1000 && <small>{duration(call.millis ?? 0)}</small>}
    </>
  );
  return (
    <Fold
      class={`card ${call.state}`}
      open={Boolean(changed || live || short || call.todos || call.conflict) || call.state === "failed"}
      summary={summary}
    >
      {/\n|.{70}/.test(call.subject ?? "") && <pre>{visible(call.subject)}</pre>}
      {call.todos && call.state === "done" ? (
        <ul class="todos">
          {call.todos.map((todo) => (
            <li key={todo.content} class={todo.status}>
              {todo.content}
            </li>
          ))}
        </ul>
      ) : changed ? (
        <Diff text={changed} limit={40} />
      ) : (
        call.output && <pre>{visible(live || call.output.trimEnd())}</pre>
      )}
      {call.plan && <Markdown text={call.plan} />}
      {call.conflict && <p class="why">{visible(call.conflict.summary)}</p>}
      {call.conflict?.diff && <Diff text={call.conflict.diff} limit={40} />}
    </Fold>
  );
}
