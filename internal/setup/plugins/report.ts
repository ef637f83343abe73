import { execFile } from "node:child_process";

const command = "dshfs";

/** One use of a tool. Its output is what the model gets: a string, or a list of parts. */
export interface Use {
  id: string;
  tool: string;
  input: unknown;
  output?: unknown;
}

export interface Who {
  session: string;
  subagent?: string;
  dir: string;
}

export interface Step {
  kind: "start" | "prompt" | "before" | "after" | "stop" | "end";
  prompt?: string;
  uses?: Use[];
  /** Set where nothing can be passed to the model, so that the guard keeps its notices for later. */
  mute?: boolean;
}

export interface Answer {
  block?: string;
  tell?: string;
  warning?: string;
}

let hasFailed = false;

/** Reports a step to the guard. It never rejects, and warns only once of a dshfs that cannot be run. */
export async function report(agent: string, who: Who, step: Step): Promise<Answer> {
  try {
    const reply = await new Promise<string>((resolve, reject) => {
      // Starting in the workspace would wait for its daemon, which may be stopped.
      const options = { cwd: "/", timeout: 30_000, windowsHide: true };
      const child = execFile(command, ["hook", agent], options, (error, stdout) => (error ? reject(error) : resolve(stdout)));
      child.stdin?.on("error", reject).end(JSON.stringify({ ...who, ...step }));
    });
    hasFailed = false;
    return reply === "" ? {} : (JSON.parse(reply) as Answer);
  } catch (error) {
    const answer = hasFailed ? {} : { warning: `dshfs hook cannot be run: ${String(error)}` };
    hasFailed = true;
    return answer;
  }
}

/** The value of DSHFS_SESSION, by which the guard knows whose command a process is. */
export function label(agent: string, who: Who): string {
  return [agent, who.session, who.subagent].filter(Boolean).join(":");
}
