// Written by `dshfs setup pi`; `dshfs setup pi --remove` takes it out.
import { type Answer, label, report, type Step, type Use, type Who } from "./report.ts";

interface Context {
  cwd: string;
  sessionManager: { getSessionId(): string };
  ui: { notify(message: string, level: "warning"): void };
}

interface ToolEvent {
  toolCallId: string;
  toolName: string;
  input: unknown;
}

/** A point at which entries can be added to the session. */
interface Boundary {
  entries: unknown[];
  outcome: string;
}

interface Events {
  session_start: unknown;
  before_agent_start: { prompt?: string };
  tool_call: ToolEvent;
  tool_result: ToolEvent;
  turn_end: Boundary & { toolResults: { toolCallId: string; toolName: string; content: unknown }[] };
  agent_before_settle: Boundary;
  session_shutdown: { reason: string };
}

interface Pi {
  on<Name extends keyof Events>(name: Name, handler: (event: Events[Name], context: Context) => Promise<unknown>): void;
}

const whoIs = (context: Context): Who => ({ session: context.sessionManager.getSessionId(), dir: context.cwd });
const useOf = (event: ToolEvent): Use => ({ id: event.toolCallId, tool: event.toolName, input: event.input });
const message = (content: string) => ({ customType: "dshfs", content, display: true });
const withNews = (event: Boundary, news: string) => [...event.entries, { type: "custom_message", ...message(news) }];

async function send(context: Context, step: Step): Promise<Answer> {
  const answer = await report("pi", whoIs(context), step);
  if (answer.warning) {
    context.ui.notify(answer.warning, "warning");
  }
  return answer;
}

export default function (pi: Pi): void {
  const inputs = new Map<string, unknown>();
  let wasProlonged = false;

  pi.on("session_start", async (_event, context) => {
    await send(context, { kind: "start" });
  });
  pi.on("before_agent_start", async (event, context) => {
    wasProlonged = false;
    const { tell } = await send(context, { kind: "prompt", prompt: event.prompt });
    return tell ? { message: message(tell) } : undefined;
  });
  pi.on("tool_call", async (event, context) => {
    inputs.set(event.toolCallId, event.input);
    const { block } = await send(context, { kind: "before", uses: [useOf(event)] });
    process.env.DSHFS_SESSION = label("pi", whoIs(context)); // commands inherit pi's own environment
    return block ? { block: true, reason: block } : undefined;
  });
  pi.on("tool_result", async (event, context) => {
    await send(context, { kind: "after", uses: [useOf(event)], mute: true });
  });
  // Only now are the results final, and about to be sent to the model.
  pi.on("turn_end", async (event, context) => {
    const uses = event.toolResults.map((r) => ({
      id: r.toolCallId,
      tool: r.toolName,
      input: inputs.get(r.toolCallId),
      output: r.content,
    }));
    inputs.clear();
    const { tell } = uses.length > 0 ? await send(context, { kind: "after", uses }) : {};
    return tell ? { entries: withNews(event, tell) } : undefined;
  });
  pi.on("agent_before_settle", async (event, context) => {
    const { tell } = await send(context, { kind: "stop", mute: wasProlonged || event.outcome !== "completed" });
    wasProlonged = true;
    return tell ? { entries: withNews(event, tell), continue: true } : undefined;
  });
  pi.on("session_shutdown", async (event, context) => {
    if (event.reason !== "reload") {
      await send(context, { kind: "end" });
    }
  });
}
