// Written by `dshfs setup opencode`; `dshfs setup opencode --remove` takes it out.
// opencode 1 runs `server`, and opencode 2 `setup`.
import { type Answer, label, report, type Step, type Use, type Who } from "./report.ts";

/** One session or subagent, in the form that the code for both versions of opencode uses. */
class Session {
  readonly who: Who;
  /** The calls whose results the model has yet to get. */
  readonly calls = new Map<string, Use>();
  /**
   * The notices that the model was given, by the id of the item that each follows.
   * Every later request has them in the same places, which keeps the provider's cache valid.
   */
  readonly notes = new Map<string, string>();
  private warning?: string;

  constructor(who: Who) {
    this.who = who;
  }

  async send(step: Step): Promise<Answer> {
    const answer = await report("opencode", this.who, step);
    this.warning ??= answer.warning;
    return answer;
  }

  async before(use: Use): Promise<void> {
    this.calls.set(use.id, use);
    const { block } = await this.send({ kind: "before", uses: [use] });
    if (block) {
      throw new Error(block);
    }
  }

  async after(use: Use): Promise<void> {
    await this.send({ kind: "after", uses: [use], mute: true });
  }

  /** Reports the results that a request is about to carry, and keeps any notice under the id of its last item. */
  async request(outputs: Map<string, unknown>, last: string | undefined): Promise<void> {
    const uses = [...this.calls.values()].map((use) => ({ ...use, output: outputs.get(use.id) }));
    this.calls.clear();
    const { tell } = await this.send({ kind: "after", uses, mute: last === undefined });
    if (last !== undefined && (tell || this.warning)) {
      this.notes.set(last, [this.notes.get(last), tell, this.warning].filter(Boolean).join("\n\n"));
      this.warning = undefined;
    }
  }
}

class Sessions {
  private readonly known = new Map<string, Promise<Session>>();
  private readonly dir: string;
  private readonly parentOf: (id: string) => Promise<string | undefined>;

  constructor(dir: string, parentOf: (id: string) => Promise<string | undefined>) {
    this.dir = dir;
    this.parentOf = parentOf;
  }

  get(id: string): Promise<Session> {
    const session = this.known.get(id) ?? this.open(id);
    this.known.set(id, session);
    return session;
  }

  private async open(id: string): Promise<Session> {
    const parent = await this.parentOf(id).catch(() => undefined);
    const ids = parent ? { session: (await this.get(parent)).who.session, subagent: id } : { session: id };
    return new Session({ ...ids, dir: this.dir });
  }

  /** An idle session cannot be given a notice. An idle subagent has ended. */
  async idle(id: string): Promise<void> {
    const session = await this.get(id);
    await session.send({ kind: session.who.subagent ? "end" : "stop", mute: true });
  }

  all(): Promise<Session[]> {
    return Promise.all(this.known.values());
  }

  async end(): Promise<void> {
    await Promise.all((await this.all()).filter(({ who }) => !who.subagent).map((session) => session.send({ kind: "end" })));
  }
}

interface Context1 {
  directory: string;
  client: { session: { get(request: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> } };
}

interface Call1 {
  sessionID: string;
  callID: string;
  tool: string;
}

interface Part1 {
  id: string;
  type: string;
  text?: string;
  callID?: string;
  state?: { output?: string; error?: string };
}

function append(part: Part1, note: string): void {
  const extend = (text = "") => (text.endsWith(note) ? text : `${text}\n\n${note}`);
  if (part.state === undefined) {
    part.text = extend(part.text);
  } else if (part.state.error === undefined) {
    part.state.output = extend(part.state.output);
  } else {
    part.state.error = extend(part.state.error);
  }
}

async function server({ client, directory }: Context1) {
  const sessions = new Sessions(directory, async (id) => (await client.session.get({ path: { id } })).data?.parentID);
  return {
    "chat.message": async ({ sessionID }: { sessionID: string }, { parts }: { parts: Part1[] }) => {
      const prompt = parts.find((part) => part.type === "text")?.text;
      await (await sessions.get(sessionID)).send({ kind: "prompt", prompt, mute: true });
    },
    "tool.execute.before": async (call: Call1, { args }: { args: unknown }) => {
      await (await sessions.get(call.sessionID)).before({ id: call.callID, tool: call.tool, input: args });
    },
    "shell.env": async ({ sessionID }: { sessionID?: string }, { env }: { env: Record<string, string> }) => {
      if (sessionID) {
        env.DSHFS_SESSION = label("opencode", (await sessions.get(sessionID)).who);
      }
    },
    // A call that fails has no such event. It is reported with the next request.
    "tool.execute.after": async (call: Call1 & { args: unknown }) => {
      await (await sessions.get(call.sessionID)).after({ id: call.callID, tool: call.tool, input: call.args });
    },
    "experimental.chat.messages.transform": async (
      _: unknown,
      { messages }: { messages: { info: { sessionID: string }; parts: Part1[] }[] },
    ) => {
      const sessionID = messages.at(-1)?.info.sessionID;
      if (sessionID === undefined) {
        return;
      }
      const session = await sessions.get(sessionID);
      const parts = messages.flatMap((message) => message.parts).filter((part) => part.type === "tool" || part.type === "text");
      const outputs = new Map(parts.map((part) => [part.callID ?? part.id, part.state?.error ?? part.state?.output]));
      await session.request(outputs, parts.at(-1)?.id);
      for (const part of parts) {
        const note = session.notes.get(part.id);
        if (note) {
          append(part, note);
        }
      }
    },
    event: async ({ event }: { event: { type: string; properties: { sessionID: string } } }) => {
      if (event.type === "session.idle") {
        await sessions.idle(event.properties.sessionID);
      }
    },
    dispose: () => sessions.end(),
  };
}

interface Hooks<Events> {
  hook<Name extends keyof Events>(name: Name, handler: (event: Events[Name]) => Promise<void>): Promise<unknown>;
}

interface Message2 {
  id?: string;
  role: string;
  content: { type: string; id?: string; text?: string; result?: { value: unknown } }[];
}

interface Context2 {
  location: { directory: string };
  tool?: Hooks<Record<"execute.before" | "execute.after", Use & { sessionID: string }>>;
  shell: Hooks<{ "create.before": { command: string; env: Record<string, string | undefined> } }>;
  session: { get(request: { sessionID: string }): Promise<{ parentID?: string }> } & Hooks<{
    prompt: { sessionID: string; prompt: { text: string } };
    context: { sessionID: string; messages: Message2[] };
    "experimental.idle": { sessionID: string };
  }>;
}

const idOf = (message?: Message2) => message?.id ?? message?.content.at(-1)?.id;

async function setup(context: Context2) {
  if (context.tool === undefined) {
    return; // opencode 1 calls this too, and offers it no tools
  }
  const sessions = new Sessions(
    context.location.directory,
    async (sessionID) => (await context.session.get({ sessionID })).parentID,
  );
  await context.session.hook("prompt", async ({ sessionID, prompt }) => {
    const session = await sessions.get(sessionID);
    // A subagent's task comes after a line that is the same for all of them.
    const text = session.who.subagent ? prompt.text.replace(/^You are a subagent.*\n/, "") : prompt.text;
    await session.send({ kind: "prompt", prompt: text, mute: true });
  });
  await context.tool.hook("execute.before", async ({ sessionID, id, tool, input }) => {
    await (await sessions.get(sessionID)).before({ id, tool, input });
  });
  // This event names no session. The command shows whose it is, unless two sessions are running the same one.
  await context.shell.hook("create.before", async ({ command, env }) => {
    const runsIt = (use: Use) => (use.input as { command?: unknown } | undefined)?.command === command;
    const [only, another] = (await sessions.all()).filter((session) => [...session.calls.values()].some(runsIt));
    env.DSHFS_SESSION = only && !another ? label("opencode", only.who) : "";
  });
  await context.tool.hook("execute.after", async ({ sessionID, id, tool, input }) => {
    await (await sessions.get(sessionID)).after({ id, tool, input });
  });
  await context.session.hook("context", async (event) => {
    const session = await sessions.get(event.sessionID);
    const results = event.messages.flatMap((message) => message.content).filter((part) => part.type === "tool-result");
    await session.request(new Map(results.map((part) => [part.id ?? "", part.result?.value])), idOf(event.messages.at(-1)));
    event.messages = event.messages.flatMap((message) => {
      const text = session.notes.get(idOf(message) ?? "");
      return text ? [message, { role: "user", content: [{ type: "text", text }] }] : [message];
    });
  });
  await context.session.hook("experimental.idle", ({ sessionID }) => sessions.idle(sessionID));
  return () => sessions.end();
}

export default { id: "dshfs", server, setup };
