import { useEffect, useState } from "preact/hooks";
import { get, post, report, useFeed } from "./api";
import { AskCard } from "./ask";
import { Composer } from "./composer";
import { Jobs } from "./jobs";
import { type Question, RemedyDialog } from "./remedy";
import { Trajectory } from "./trajectory";
import { Transcript } from "./transcript";
import type { Home, Preview, Update } from "./types";

/** Each answer has the items that changed since the last, which go in their places. */
const conversation = {
  every: 0,
  async next(path: string, last: Update | undefined, signal: AbortSignal): Promise<Update> {
    const update = await get<Update>(`${path}?after=${last?.rev ?? ""}`, signal);
    const items = [...(last?.items ?? [])];
    for (const item of update.items ?? []) items[item.index] = item;
    return { ...update, items };
  },
};

async function download(id: string) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([await get<string>(`sessions/${id}/export`)], { type: "text/markdown" }));
  link.download = `${id}.md`;
  link.click();
  URL.revokeObjectURL(link.href);
}

export function Session({ id, home, trajectory }: { id: string; home: Home; trajectory: boolean }) {
  const { value: state, error } = useFeed(`sessions/${id}`, conversation);
  const [question, ask] = useState<Question>();
  const [undone, setUndone] = useState(0);
  const [title, asking] = [state?.title, state?.ask !== undefined];
  useEffect(() => {
    document.title = `${asking ? "● " : ""}${title || "dsh"}`;
  }, [title, asking]);
  if (!state) return <div class="blank">{error && <p role="alert">{error}</p>}</div>;

  const act = (action: string) => post(`sessions/${id}/${action}`).catch(report);
  const fork = (boundary = 0) =>
    post<string>(`sessions/${id}/fork`, { boundary }).then((copy) => location.assign(`#/session/${copy}`), report);
  const offer = (label: string, action: string, turns: number) =>
    ask({
      label,
      preview: () => post<Preview>(`sessions/${id}/${action}`),
      path: `sessions/${id}/remedy`,
      done: () => setUndone(undone + turns),
    });
  const idle = state.title !== "" && !state.running;
  return (
    <>
      <header>
        <h1 class="clip">{state.title || "New session"}</h1>
        <nav class="tabs" aria-label="Views of the session">
          <a href={`#/session/${id}`} aria-current={trajectory ? undefined : "page"}>
            Chat
          </a>
          <a href={`#/session/${id}/trajectory`} aria-current={trajectory ? "page" : undefined}>
            Trajectory
          </a>
        </nav>
        <div class="actions">
          <button type="button" class="quiet" disabled={!idle} onClick={() => fork()}>
            Fork
          </button>
          <button type="button" class="quiet" disabled={!idle} onClick={() => act("compact")}>
            Compact
          </button>
          <button type="button" class="quiet" disabled={!state.title} onClick={() => download(id).catch(report)}>
            Export
          </button>
          <button type="button" class="quiet" disabled={!idle} onClick={() => offer("Undo", "undo", 1)}>
            Undo
          </button>
          {undone > 0 && (
            <button type="button" class="quiet" disabled={!idle} onClick={() => offer("Redo", "redo", -1)}>
              Redo
            </button>
          )}
        </div>
      </header>
      {question && <RemedyDialog question={question} close={() => ask(undefined)} />}
      {error && <p class="banner">{error}</p>}
      {trajectory && <Trajectory id={id} />}
      <div class="chat" hidden={trajectory}>
        <Transcript state={state} name={home.name} fork={fork} />
        <div class="dock">
          {state.jobs && <Jobs id={id} jobs={state.jobs} />}
          {state.ask && <AskCard key={state.ask.id} id={id} ask={state.ask} />}
          <Composer state={state} home={home} />
        </div>
      </div>
    </>
  );
}
