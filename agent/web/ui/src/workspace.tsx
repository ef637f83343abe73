// Who has changed which file, whatever program they used.
import { useState } from "preact/hooks";
import { get, once, post, report, toast, useFeed } from "./api";
import { Confirm } from "./confirm";
import { Diff } from "./diff";
import { clock, count, visible } from "./format";
import { arrows, scale } from "./scale";
import type { Actor, Change, Detail, Picture } from "./types";

const pictures = {
  every: 0,
  next: (path: string, last: Picture | undefined, signal: AbortSignal) => get<Picture>(`${path}?after=${last?.version ?? ""}`, signal),
};

/** The longest pause, in milliseconds, that is drawn to scale. */
const longestPause = 30_000;

export function Workspace() {
  const { value: picture, error } = useFeed("workspace", pictures);
  const [chosen, setChosen] = useState<string>();
  const [file, setFile] = useState<string>();
  const { changes = [], actors = [], contested = [] } = picture ?? {};
  const listed = changes.filter((change) => !file || change.path === file);
  const current = changes.find((change) => change.id === chosen) ?? listed[0];
  const waiting = changes.filter((change) => change.conflict);
  const hue = (actor: string) => `hue${actors.findIndex((a) => a.name === actor) % 6}`;
  return (
    <>
      <header>
        <h1>Workspace</h1>
        {picture && (
          <span class={`pill ${picture.mounted ? "good" : "warn"}`}>
            {picture.mounted ? "mounted" : "not mounted: only dsh's file tools are recorded"}
          </span>
        )}
        {waiting.length > 0 && (
          <button type="button" class="pill bad" onClick={() => setChosen(waiting[0]?.id)}>
            {count(waiting.length, "conflict")} to resolve
          </button>
        )}
      </header>
      {error && <p class="banner">{error}</p>}
      {picture && !current && (
        <div class="blank">
          <h2>No changes yet</h2>
          <p>Saves and refusals appear here as they happen.</p>
        </div>
      )}
      {current && (
        <div class="page workspace">
          <div class="overview">
            <Lanes actors={actors} changes={changes} current={current} file={file} hue={hue} choose={setChosen} />
            <section class="panel contested">
              <h2>Most contested</h2>
              {contested.length === 0 && <p class="muted">No file has had two writers.</p>}
              {contested.map((c) => (
                <button
                  key={c.path}
                  type="button"
                  class="row"
                  title={`${count(c.saves, "save")} by ${c.actors.join(", ")}`}
                  aria-pressed={file === c.path}
                  onClick={() => {
                    setFile(file === c.path ? undefined : c.path);
                    setChosen(undefined);
                  }}
                >
                  <code class="clip">{visible(c.path)}</code>
                  {c.refusals > 0 && <small class="refused">{c.refusals} refused</small>}
                  <span class="dots">
                    {c.actors.map((actor) => (
                      <span key={actor} class={`dot ${hue(actor)}`} />
                    ))}
                  </span>
                </button>
              ))}
            </section>
          </div>
          <div class="split">
            <section class="panel list" aria-label="Changes">
              {listed.map((c) => (
                <button
                  key={c.id}
                  type="button"
                  class="row"
                  tabIndex={c === current ? 0 : -1}
                  aria-current={c === current}
                  onClick={() => setChosen(c.id)}
                  onKeyDown={arrows}
                >
                  <span class="muted">{clock(c.time)}</span>
                  <b class={`clip actor ${hue(c.actor)}`}>{c.actor}</b>
                  <span class={c.op === "refuse" || c.losers ? "refused" : "muted"}>{c.losers ? "overwrote" : c.verb}</span>
                  <code class="clip">{visible(c.path)}</code>
                </button>
              ))}
            </section>
            <ChangeDetail key={current.id} change={current} latest={listed.find((c) => c.path === current.path)?.id} hold={setChosen} />
          </div>
        </div>
      )}
    </>
  );
}

type LanesProps = {
  actors: Actor[];
  changes: Change[];
  current: Change;
  file?: string;
  hue: (actor: string) => string;
  choose: (id: string) => void;
};

function Lanes({ actors, changes, current, file, hue, choose }: LanesProps) {
  const times = changes.map((change) => Date.parse(change.time));
  const x = scale(times, () => longestPause);
  return (
    <section class="panel lanes">
      <h2>
        Who changed what <small>● save</small> <small class="refused">✕ refused</small>
      </h2>
      {actors.map((actor) => (
        <div key={actor.name} class={`lane ${hue(actor.name)}`}>
          <span class="name">
            <b class="clip actor">{actor.name}</b> <small>{count(actor.saves, "save")}</small>
          </span>
          <div class="track">
            {changes
              .filter((c) => c.actor === actor.name)
              .map((c) => (
                <button
                  key={c.id}
                  type="button"
                  tabIndex={-1}
                  class={`event ${c.op} ${file && c.path !== file ? "faded" : ""}`}
                  aria-current={c === current}
                  title={`${clock(c.time)} ${c.verb} ${c.path}`}
                  style={{ left: `${x(Date.parse(c.time))}%` }}
                  onClick={() => choose(c.id)}
                />
              ))}
          </div>
        </div>
      ))}
      <div class="axis">
        <small>{clock(Math.min(...times))}</small>
        <small>{clock(Math.max(...times))}</small>
      </div>
    </section>
  );
}

type DetailProps = { change: Change; latest?: string; hold: (id?: string) => void };

/** Once the reader is in it, it holds its change, so that a new save cannot slip under a button. */
function ChangeDetail({ change, latest, hold }: DetailProps) {
  const { path, actor, conflict } = change;
  const { value: detail, error } = useFeed<Detail>(`workspace/change?id=${change.id}&path=${encodeURIComponent(path)}`, once);
  const remedy = (action: string) => () =>
    post<string[]>("workspace/remedy", { action, change: { ...change, conflict: conflict && { id: conflict.id } } }).then((said) => {
      toast.set({ text: said.join("\n") });
      hold(undefined);
    }, report);
  return (
    <section class="panel detail" aria-label="Change" onFocusIn={() => hold(change.id)} onPointerDown={() => hold(change.id)}>
      <h2>
        <code class="clip">{visible(path)}</code>
        <span class="actions">
          {change.restorable && (
            <Confirm label="Restore" run={remedy("restore")}>
              Make {path} what it was before this change?
              {(detail?.changedSince || latest !== change.id) && " Later changes to it go too, and stay in history."}
            </Confirm>
          )}
          <Confirm label={`Undo ${actor}`} run={remedy("undo")}>
            Take back all of {actor}'s uncommitted changes? Everyone else's stay.
          </Confirm>
        </span>
      </h2>
      <p class="muted">
        {change.op === "refuse" ? `A save by ${actor} was refused` : `${actor} ${change.verb} it`} at {clock(change.time)}
        {change.program && ` (${change.program})`}
        {change.other && `; its other name is ${change.other}`}. {error}
      </p>
      {change.losers && <p class="why">This removed uncommitted lines of {change.losers.join(", ")}.</p>}
      {detail?.summary && <p class="why">{visible(detail.summary)}</p>}
      {detail?.diff && <Diff text={detail.diff} />}
      {conflict && (
        <>
          <h2>
            The refused content {conflict.outlook}
            <span class="actions">
              <Confirm label="Merge" run={remedy(conflict.clean ? "merge" : "markers")}>
                {conflict.clean ? `Merge the refused content into ${path}?` : `The changes overlap. Write conflict markers into ${path}?`}
              </Confirm>
              <Confirm label="Take" run={remedy("take")}>
                Replace {path} with the refused content?
              </Confirm>
              <Confirm label="Discard" run={remedy("discard")}>
                Discard the refused content of {path}?
              </Confirm>
            </span>
          </h2>
          <Diff text={conflict.diff} />
        </>
      )}
    </section>
  );
}
