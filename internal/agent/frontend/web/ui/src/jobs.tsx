import { useState } from "preact/hooks";
import { often, post, report, useFeed } from "./api";
import { Fold } from "./fold";
import { lastLines, visible } from "./format";
import type { Job } from "./types";

/** What runs in the background. It is always shown, since stopping a turn does not end it. */
export function Jobs({ id, jobs }: { id: string; jobs: Job[] }) {
  return (
    <section class="jobs" aria-label="Running jobs">
      {jobs.map((job) => (
        <Running key={job.id} id={id} job={job} />
      ))}
    </section>
  );
}

function Running({ id, job }: { id: string; job: Job }) {
  const [ending, setEnding] = useState(false);
  const end = async () => {
    setEnding(true);
    await post(`sessions/${id}/end-job`, { job: job.id }).catch(report);
    setEnding(false);
  };
  const summary = (
    <>
      <span class="dot running" />
      <b>{job.id} is running</b>
      <code class="clip">{visible(job.command)}</code>
    </>
  );
  return (
    <div class="job">
      <Fold class="card" summary={summary}>
        <Output path={`sessions/${id}/job?job=${job.id}`} />
      </Fold>
      <button type="button" disabled={ending} onClick={end}>
        End job
      </button>
    </div>
  );
}

function Output({ path }: { path: string }) {
  return <pre>{visible(lastLines(useFeed<string>(path, often).value ?? "")) || "No output yet."}</pre>;
}
