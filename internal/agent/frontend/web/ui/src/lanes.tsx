import type { RowContext } from "./changes";
import { count, moment, visible } from "./format";
import { scale } from "./scale";
import type { Actor, Row } from "./types";

/** The longest pause, in milliseconds, that is drawn to scale. */
const longestPause = 30_000;

/** The listed rows in time, with a lane for each of their actors. The counts are of all history. */
export function Lanes({ actors, rows, context }: { actors: Actor[]; rows: Row[]; context: RowContext }) {
  const times = rows.map((row) => Date.parse(row.time));
  const x = scale(times, () => longestPause);
  return (
    <section class="panel lanes">
      <h2>
        Who changed what <small>● save</small> <small class="refused">✕ refused</small>
      </h2>
      {actors
        .filter((actor) => rows.some((row) => row.actor === actor.name))
        .map((actor) => (
          <div key={actor.name} class={`lane ${context.hue(actor.name)}`}>
            <span class="name">
              <b class="clip actor">{actor.name}</b> <small>{count(actor.saves, "save")}</small>
              {actor.title && (
                <small class="clip about" title={visible(actor.title)}>
                  {visible(actor.title)}
                </small>
              )}
            </span>
            <div class="track">
              {rows
                .filter((row) => row.actor === actor.name)
                .map((row) => (
                  <button
                    key={row.key}
                    type="button"
                    tabIndex={-1}
                    class={`event ${row.refused ? "refuse" : ""}`}
                    aria-current={row.key === context.current?.key}
                    title={`${moment(row.time)} ${row.verb} ${row.path}`}
                    style={{ left: `${x(Date.parse(row.time))}%` }}
                    onClick={() => context.choose(row.key)}
                  />
                ))}
            </div>
          </div>
        ))}
      {rows.length > 0 && (
        <div class="axis">
          <small>{moment(Math.min(...times))}</small>
          <small>{moment(Math.max(...times))}</small>
        </div>
      )}
    </section>
  );
}
