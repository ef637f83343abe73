// Who has changed which file, whatever program they used.
import { useState } from "preact/hooks";
import { get, useFeed } from "./api";
import { Changes, Name, RowButton, type RowContext, RowDetail } from "./changes";
import { count, number, visible } from "./format";
import { Lanes } from "./lanes";
import { about, type Question, RemedyDialog } from "./remedy";
import type { Offer, Snapshot } from "./types";

const snapshots = {
  every: 0,
  next: (path: string, last: Snapshot | undefined, signal: AbortSignal) => get<Snapshot>(`${path}&after=${last?.version ?? ""}`, signal),
};

type Filter = { search: string; exact: boolean; actor: string; day: string };
const everything: Filter = { search: "", exact: false, actor: "", day: "" };

function parameters({ search, exact, actor, day }: Filter): string {
  const query = new URLSearchParams({ search, exact: String(exact), actor });
  if (day) {
    const start = new Date(`${day}T00:00`);
    query.set("since", String(start.getTime()));
    query.set("until", String(start.setDate(start.getDate() + 1)));
  }
  return query.toString();
}

export function Workspace() {
  const [filter, setFilter] = useState(everything);
  const [from, setFrom] = useState("");
  const [chosen, choose] = useState<string>();
  const [question, ask] = useState<Question>();
  const { value: snapshot, error } = useFeed(`workspace?${parameters(filter)}&from=${from}`, snapshots);
  const { rows = [], waiting = [], actors = [], contested = [], latest } = snapshot ?? {};
  const current = [...waiting, ...rows].find((row) => row.key === chosen) ?? rows[0];
  const showPage = (key: string) => {
    setFrom(key);
    choose(undefined);
  };
  const narrow = (change: Partial<Filter>) => {
    setFilter({ ...filter, ...change });
    showPage("");
  };
  const offer = (remedy: Offer) => ask(about(remedy, () => showPage("")));
  const context: RowContext = {
    current,
    choose,
    hue: (name) => `hue${actors.findIndex((actor) => actor.name === name) % 6}`,
    title: (name) => actors.find((actor) => actor.name === name)?.title,
  };
  const filtered = parameters(filter) !== parameters(everything);
  const empty = actors.length + waiting.length === 0;
  return (
    <>
      <header>
        <h1>Workspace</h1>
        {snapshot && (
          <span class={`pill ${snapshot.mounted ? "good" : "warn"}`}>
            {snapshot.mounted ? "mounted" : "not mounted: only dsh's file tools are recorded"}
          </span>
        )}
        {waiting.length > 0 && (
          <button type="button" class="pill bad" onClick={() => choose(waiting[0]?.key)}>
            {count(waiting.length, "conflict")} to resolve
          </button>
        )}
      </header>
      {error && <p class="banner">{error}</p>}
      {latest && (
        <p class="latest">
          <span class="clip">
            <span class="muted">Last remedy:</span> {visible(latest.title)}
          </span>
          <button type="button" onClick={() => offer({ label: "Take back", request: { action: "take-back", command: latest.id } })}>
            Take back
          </button>
        </p>
      )}
      {snapshot && empty && (
        <div class="blank">
          <h2>No changes yet</h2>
          <p>Saves and refusals appear here as they happen.</p>
        </div>
      )}
      {snapshot && !empty && (
        <div class="page workspace">
          {waiting.length > 0 && (
            <section class="panel waiting" aria-label="Conflicts">
              <h2>Refused content that waits for you</h2>
              {waiting.map((row) => (
                <RowButton key={row.key} row={row} context={context} dated />
              ))}
            </section>
          )}
          <div class="overview">
            <Lanes actors={actors} rows={rows} context={context} />
            <section class="panel contested">
              <h2>Most contested</h2>
              {contested.length === 0 && <p class="muted">No file has had two writers.</p>}
              {contested.map((c) => {
                const pressed = filter.exact && filter.search === c.path;
                return (
                  <button
                    key={c.path}
                    type="button"
                    class="row"
                    title={`${count(c.saves, "save")} by ${c.actors.join(", ")}`}
                    aria-pressed={pressed}
                    onClick={() => narrow(pressed ? everything : { ...everything, search: c.path, exact: true })}
                  >
                    <Name text={c.path} />
                    {c.refusals > 0 && <small class="refused">{number(c.refusals)} refused</small>}
                    <span class="dots">
                      {c.actors.slice(0, 6).map((actor) => (
                        <span key={actor} class={`dot ${context.hue(actor)}`} />
                      ))}
                    </span>
                  </button>
                );
              })}
            </section>
          </div>
          <search class="filters">
            <input
              type="search"
              aria-label="Path"
              placeholder="Search by path"
              value={filter.search}
              onInput={(event) => narrow({ search: event.currentTarget.value, exact: false })}
            />
            <select aria-label="Actor" value={filter.actor} onChange={(event) => narrow({ actor: event.currentTarget.value })}>
              <option value="">Everyone</option>
              {actors.map(({ name, title }) => (
                <option key={name} value={name}>
                  {title ? `${name}: ${visible(title)}` : name}
                </option>
              ))}
            </select>
            <input type="date" aria-label="Day" value={filter.day} onInput={(event) => narrow({ day: event.currentTarget.value })} />
            {filtered && (
              <button type="button" class="quiet" onClick={() => narrow(everything)}>
                Show all
              </button>
            )}
            <span class="muted" role="status">
              {count(snapshot.changes, "change")}
              {filtered && " found"}
              {snapshot.partial && ", and reading older ones…"}
            </span>
          </search>
          <div class="split">
            <Changes snapshot={snapshot} context={context} showPage={showPage} />
            {current && (
              <RowDetail
                key={current.key}
                row={current}
                query={parameters(filter)}
                context={context}
                offer={offer}
                showFile={(path) => narrow({ search: path, exact: true })}
              />
            )}
          </div>
        </div>
      )}
      {question && <RemedyDialog question={question} close={() => ask(undefined)} />}
    </>
  );
}
