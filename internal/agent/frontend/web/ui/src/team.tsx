import { useState } from "preact/hooks";
import { often, post, report, useFeed } from "./api";
import { Changes } from "./diff";
import { count, duration, number, visible } from "./format";
import { Markdown } from "./markdown";
import type { Status, Team } from "./types";

export function TeamPage() {
  const team = useFeed<Team>("team", often).value;
  const [starting, setStarting] = useState(false);
  const start = async (form: HTMLFormElement) => {
    const fields = new FormData(form);
    setStarting(true);
    await post("team", { tasks: fields.get("tasks"), merge: fields.has("merge"), commit: fields.has("commit") }).catch(report);
    setStarting(false);
  };
  return (
    <>
      <header>
        <h1>Team</h1>
        <span class="muted clip">Several agents at once, in this one checkout</span>
      </header>
      <div class="transcript">
        <div class="column">
          <form
            class="composer"
            onSubmit={(event) => {
              event.preventDefault();
              start(event.currentTarget);
            }}
          >
            <textarea
              name="tasks"
              rows={4}
              required
              aria-label="Tasks"
              placeholder={"A task on each line. @NAME names its agent.\n@api add a /health route\n@docs document the flags"}
            />
            <div class="controls">
              <label>
                <input type="checkbox" name="merge" /> Merge edits to different lines
              </label>
              <label>
                <input type="checkbox" name="commit" /> Commit each agent's work
              </label>
              <span class="figures" />
              {team?.running && (
                <button type="button" onClick={() => post("team/stop").catch(report)}>
                  Stop
                </button>
              )}
              <button type="submit" class="primary" disabled={starting || team?.running}>
                Start
              </button>
            </div>
          </form>
          {team?.error && <p class="note problem">{team.error}</p>}
          {team?.agents && <Summary agents={team.agents} ended={!team.running} />}
          {team?.running && team.agents?.every((agent) => agent.state !== "running") && (
            <p class="working">Working out each agent's changes…</p>
          )}
          {team?.agents?.map((agent) => (
            <Agent key={agent.session} agent={agent} />
          ))}
        </div>
      </div>
    </>
  );
}

function Summary({ agents, ended }: { agents: Status[]; ended: boolean }) {
  return (
    <table class="summary" aria-label="Summary">
      <thead>
        <tr>
          <th>Agent</th>
          <th>State</th>
          <th>Files</th>
          <th>Commits, or what went wrong</th>
        </tr>
      </thead>
      <tbody>
        {agents.map((agent) => (
          <tr key={agent.session}>
            <th>{agent.name}</th>
            <td>
              <span class={`dot ${agent.state}`} /> {agent.state}
            </td>
            <td>{ended && number(new Set(agent.changes?.map((change) => change.path)).size)}</td>
            <td>
              <code>{agent.commits?.join(" ")}</code>
              {agent.error && <span class="failure">{visible(agent.error.slice(0, 300))}</span>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Agent({ agent }: { agent: Status }) {
  return (
    <section class="panel agent">
      <h2>
        <span class={`dot ${agent.state}`} />
        <a href={`#/session/${agent.session}`}>{agent.name}</a>
        <span class="clip muted">{agent.task}</span>
        <small class="actions">
          {agent.state} · {count(agent.steps, "step")} · {agent.refused} refused · {duration(agent.milliseconds)}
        </small>
      </h2>
      {agent.error && <p class="note problem">{agent.error}</p>}
      {agent.state === "running" ? <code class="clip">{visible(agent.activity)}</code> : <Markdown text={agent.answer ?? ""} />}
      <Changes changes={agent.changes ?? []} />
    </section>
  );
}
