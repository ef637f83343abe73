// Where a session's time went, and what each step sent.
import { useState } from "preact/hooks";
import { often, once, useFeed } from "./api";
import { Fold } from "./fold";
import { cached, count, duration, sent, short, visible } from "./format";
import { arrows, scale } from "./scale";
import type { Span, Step } from "./types";

const lanes = { input: "Input", model: "Model", tools: "Tools" };
type Lane = keyof typeof lanes;
const laneNames = Object.keys(lanes) as Lane[];

/** The time that a call waits for approval counts as the person's input, and not as the call's. */
function spans(step: Step): Record<Lane, Span[]> {
  const input = step.input ?? [];
  const approved = (tool: Span) => input.findLast((wait) => wait.start >= tool.start && wait.end <= tool.end)?.end ?? tool.start;
  return {
    input,
    model: step.attempts,
    tools: (step.tools ?? []).map((tool) => ({ ...tool, start: approved(tool) })),
  };
}

/** The total time that the spans cover. Where calls run at the same time, that time counts once. */
function covered(list: Span[]): number {
  let [total, reached] = [0, 0];
  for (const { start, end } of list.toSorted((a, b) => a.start - b.start)) {
    total += Math.max(0, end - Math.max(start, reached));
    reached = Math.max(reached, end);
  }
  return total;
}

/** What came of a step: its calls, its answer or its failure. */
function outcome({ attempts, tools, end }: Step): string {
  const last = attempts.at(-1);
  const calls = tools?.map((tool) => `${tool.name} ${tool.subject ?? ""}`).join(", ");
  const result = last?.state === "failed" ? last.subject : last?.state === "running" ? "waiting for the model" : calls;
  return `${attempts.length > 1 ? `attempt ${attempts.length}: ` : ""}${result || (end ? "answer" : "…")}`;
}

const tone = (step: Step) =>
  step.attempts.at(-1)?.state === "failed" ? "failure" : step.tools?.some((tool) => tool.state === "refused") ? "refused" : "";

export function Trajectory({ id }: { id: string }) {
  const steps = useFeed<Step[]>(`sessions/${id}/steps`, often).value;
  const [chosen, setChosen] = useState<number>();
  if (!steps?.length) return <div class="blank">{steps && <p>No step has been taken yet.</p>}</div>;

  const rows = steps.map(spans);
  const current = chosen ?? steps.length - 1;
  const total = (lane: Lane) => covered(rows.flatMap((row) => row[lane]));
  const waits = new Set(rows.flatMap((row) => row.input.map((span) => span.start)));
  const longestWait = Math.max(1, (total("model") + total("tools")) / 8);
  const times = rows.flatMap((row) => Object.values(row).flat()).flatMap((span) => [span.start, span.end]);
  const x = scale(times, (from) => (waits.has(from) ? longestWait : Infinity));
  const step = steps[current];
  return (
    <div class="page trajectory">
      <section class="panel">
        <h2>
          Timeline <small>{count(steps.length, "step")}; long waits for you are drawn shorter</small>
        </h2>
        {laneNames.map((lane) => (
          <div key={lane} class="lane">
            <span class="name">
              <b>{lanes[lane]}</b> <small>{duration(total(lane))}</small>
            </span>
            <div class="track">
              {rows.flatMap((row, i) =>
                row[lane].map((span) => (
                  <button
                    key={`${i} ${span.start} ${span.subject}`}
                    type="button"
                    tabIndex={-1}
                    class={`span ${lane} ${span.state ?? ""}`}
                    aria-current={i === current}
                    title={`${span.name} ${span.subject ?? ""} ${duration(span.end - span.start)}`}
                    style={{ left: `${x(span.start)}%`, width: `${x(span.end) - x(span.start)}%` }}
                    onClick={() => setChosen(i)}
                  />
                )),
              )}
            </div>
          </div>
        ))}
      </section>
      <div class="split">
        <section class="panel list" aria-label="Steps">
          <div class="row heading">
            <span>Step</span>
            <span>Calls</span>
            <span>Model</span>
            <span>Tools</span>
            <span>Sent</span>
          </div>
          {steps.map((s, i) => (
            <button
              key={`${s.turn}.${s.step}`}
              type="button"
              class="row"
              tabIndex={i === current ? 0 : -1}
              aria-current={i === current}
              onClick={() => setChosen(i)}
              onKeyDown={arrows}
            >
              <span class="muted">{`${s.turn}.${s.step}`}</span>
              <span class={`clip ${tone(s)}`}>{visible(outcome(s))}</span>
              <span>{duration(covered(rows[i]?.model ?? []))}</span>
              <span>{s.tools && duration(covered(rows[i]?.tools ?? []))}</span>
              <span>{short(sent(s.usage))}</span>
            </button>
          ))}
        </section>
        {step && step.request > 0 && <Request key={step.request} id={id} step={step} />}
      </div>
    </div>
  );
}

type Message = { role: string; content: unknown; tool_calls?: { function: { name: string; arguments: string } }[] };

function Request({ id, step }: { id: string; step: Step }) {
  const { value, error } = useFeed<{ body: string; proven: boolean }>(`sessions/${id}/request?event=${step.request}`, once);
  const [raw, setRaw] = useState(false);
  const { messages = [], tools, ...settings } = JSON.parse(value?.body ?? "{}") as { messages?: Message[]; tools?: unknown[] };
  const parts: [string, string][] = [
    ["settings", JSON.stringify(settings, null, 2)],
    [count(tools?.length ?? 0, "tool"), JSON.stringify(tools ?? [], null, 2)],
    ...messages.map(({ role, content, tool_calls = [] }): [string, string] => [
      role,
      [
        typeof content === "string" ? content : JSON.stringify(content),
        ...tool_calls.map((call) => `${call.function.name} ${call.function.arguments}`),
      ]
        .join("\n")
        .trim(),
    ]),
  ];
  return (
    <section class="panel detail" aria-label="Request">
      <h2>
        Request of step {step.turn}.{step.step}
        {value && (
          <span class={`pill ${value.proven ? "good" : ""}`}>
            {value.proven ? "matches the hash of what was sent" : "rebuilt from the log"}
          </span>
        )}
        <button type="button" class="quiet" aria-pressed={raw} onClick={() => setRaw(!raw)}>
          Exact bytes
        </button>
      </h2>
      <p class="muted">
        {error ?? `${short(sent(step.usage))} tokens sent, ${cached(step.usage)} cached, ${short(step.usage.outputTokens)} received`}
        {step.firstToken > 0 && `, the first after ${duration(step.firstToken - (step.attempts.at(-1)?.start ?? step.start))}`}
      </p>
      {step.attempts.some((attempt) => attempt.state !== "done") &&
        step.attempts.map(({ start, end, state, subject }, i) => (
          <p key={start} class={`note ${state === "failed" ? "problem" : ""}`}>
            Attempt {i + 1}, {duration(end - start)}
            {state === "running" ? " so far" : `: ${visible(subject) || "answered"}`}
          </p>
        ))}
      {value && raw && <pre>{value.body}</pre>}
      {value &&
        !raw &&
        parts.map(([label, text], i) => (
          <Fold
            key={`${i} ${label}`}
            class="aside"
            open={i === parts.length - 1}
            summary={
              <>
                <b>{label}</b>
                <span class="clip">{visible(text.slice(0, 200))}</span>
              </>
            }
          >
            <pre>{visible(text)}</pre>
          </Fold>
        ))}
    </section>
  );
}
