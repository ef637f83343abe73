// The workspace's list of changes, and one of them in full.
import { Fragment } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { once, useFeed } from "./api";
import { Diff } from "./diff";
import { clock, count, day, moment, number, visible } from "./format";
import { arrows } from "./scale";
import type { Detail, Offer, Row, Snapshot } from "./types";

/** What the list, the lanes and the detail share: the selected row, and each actor's colour and title. */
export type RowContext = {
  current?: Row;
  choose: (key: string) => void;
  hue: (actor: string) => string;
  title: (actor: string) => string | undefined;
};

function subject(row: Row): string {
  if (row.remedy) return row.remedy.title + (row.remedy.takenBack ? " (taken back)" : "");
  return row.files > 1 ? `${count(row.files, "file")} in ${row.path}/` : row.path;
}

/** A path, which is broken after a slash if it does not fit. */
export function Name({ text }: { text: string }) {
  const parts = visible(text).split(/(?<=\/)/);
  return <code>{parts.flatMap((part, i) => [part, <wbr key={i} />])}</code>;
}

function Verb({ row }: { row: Row }) {
  if (row.outlook) return <span class="pill conflict">conflict</span>;
  return <span class={row.refused || row.others ? "refused" : "muted"}>{row.others && !row.refused ? "overwrote" : row.verb}</span>;
}

export function RowButton({ row, context, dated }: { row: Row; context: RowContext; dated?: boolean }) {
  const current = row.key === context.current?.key;
  return (
    <button
      type="button"
      class={`row change ${row.outlook ? "waits" : ""}`}
      tabIndex={current || dated ? 0 : -1}
      aria-current={current}
      onClick={(event) => {
        context.choose(row.key);
        // On a narrow screen the detail is below the list. The arrow keys, which click too, must stay in the list.
        if (event.detail > 0) requestAnimationFrame(() => document.querySelector(".detail")?.scrollIntoView({ block: "nearest" }));
      }}
      onKeyDown={arrows}
    >
      <span class="muted when">{dated ? moment(row.time) : clock(row.time)}</span>
      <b class={`clip actor ${context.hue(row.actor)}`} title={visible(context.title(row.actor))}>
        {row.actor}
      </b>
      <Verb row={row} />
      <Name text={subject(row)} />
    </button>
  );
}

export function Changes({ snapshot, context, showPage }: { snapshot: Snapshot; context: RowContext; showPage: (key: string) => void }) {
  const { rows = [], skipped, total, newer, older, oldest } = snapshot;
  const list = useRef<HTMLDivElement>(null);
  const pageStart = skipped > 0 && rows[0]?.key;
  useEffect(() => {
    list.current?.scrollTo(0, 0);
  }, [pageStart]);
  const pages = [
    { label: "Newest", key: "", open: skipped > 0 },
    { label: "Newer", key: newer, open: skipped > 0 },
    { label: "Older", key: older, open: older !== "" },
    { label: "Oldest", key: oldest, open: older !== "" },
  ];
  return (
    <section class="panel changes" aria-label="Changes">
      <div class="list" ref={list}>
        {rows.length === 0 && <p class="muted">No change matches.</p>}
        {rows.map((row, i) => (
          <Fragment key={row.key}>
            {(i === 0 || day(row.time) !== day(rows[i - 1]?.time ?? 0)) && <h3>{day(row.time)}</h3>}
            <RowButton row={row} context={context} />
          </Fragment>
        ))}
      </div>
      {total > rows.length && (
        <nav class="actions" aria-label="Pages">
          <small>
            Rows {number(skipped + 1)}–{number(skipped + rows.length)} of {number(total)}
          </small>
          {pages.map(({ label, key, open }) => (
            <button key={label} type="button" class="quiet" disabled={!open} onClick={() => showPage(key)}>
              {label}
            </button>
          ))}
        </nav>
      )}
    </section>
  );
}

type DetailProps = { row: Row; query: string; context: RowContext; offer: (remedy: Offer) => void; showFile: (path: string) => void };

/**
 * One row in full. It follows the newest row until the reader clicks or tabs into it. Then it keeps its row,
 * so that a new save cannot take the place of the change whose Undo button they are about to press.
 */
export function RowDetail({ row, query, context, offer, showFile }: DetailProps) {
  // The server ignores `state`. It only changes the URL, so that the detail is fetched again when the row changes.
  const state = encodeURIComponent([row.files, row.outlook, row.remedy?.takenBack].join());
  const { value: detail, error, stale } = useFeed<Detail>(`workspace/change?key=${row.key}&${query}&state=${state}`, once);
  const hold = () => context.choose(row.key);
  const [title, unlisted] = [context.title(row.actor), row.files - (detail?.files?.length ?? row.files)];
  return (
    <section class="panel detail" aria-label="Change" onFocusIn={hold} onPointerDown={hold}>
      <h2>
        <Name text={subject(row)} />
      </h2>
      <p class="muted">
        {row.refused ? "Tried by" : "By"} {row.actor}
        {title && ` (“${visible(title)}”)`}
        {row.program && `, with ${visible(row.program)}`}, on {day(row.time)} at {clock(row.time)}
        {row.other && `; its other name is ${visible(row.other)}`}. {error ?? detail?.problem}
      </p>
      <div class="actions">
        {detail?.offers?.map((remedy) => (
          <button key={remedy.label} type="button" disabled={stale} onClick={() => offer(remedy)}>
            {remedy.label}
          </button>
        ))}
      </div>
      {row.others && !row.refused && <p class="why">This removed uncommitted lines of {row.others.join(", ")}.</p>}
      {detail?.summary && <p class="why">{visible(detail.summary)}</p>}
      {detail?.diff && <Diff text={detail.diff} />}
      {row.outlook && <h2>The refused content {row.outlook}</h2>}
      {row.outlook && detail?.refused && <Diff text={detail.refused} />}
      {detail?.files && (
        <div class="files">
          {detail.files.map(({ verb, path }) => (
            <button key={path} type="button" class="row" onClick={() => showFile(path)}>
              <span class="muted">{verb}</span>
              <Name text={path} />
            </button>
          ))}
          {unlisted > 0 && <p class="muted">And {number(unlisted)} more, which a search by path finds.</p>}
        </div>
      )}
    </section>
  );
}
