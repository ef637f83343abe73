// Written by `dshfs setup opencode`; `dshfs setup opencode --remove` takes it out.
// It tells the model why dshfs refused a write.
import { execFile } from "node:child_process";

const command = "dshfs";

interface ToolState {
  output?: string;
  error?: string;
}

interface Message {
  parts: { id: string; type: string; state?: ToolState }[];
}

function untoldRefusals(): Promise<string> {
  return new Promise((resolve) => {
    execFile(command, ["hook", "--text"], (_error, stdout) => {
      resolve(stdout.trim());
    });
  });
}

// A failed tool fires no event, so the explanation is added to its result just
// before each request. It stays there, which keeps the provider's cache valid.
export const Dshfs = () => {
  const notes = new Map<string, string>();
  return Promise.resolve({
    "experimental.chat.messages.transform": async (_input: unknown, output: { messages: Message[] }) => {
      const calls = output.messages.flatMap((message) => message.parts).filter((part) => part.type === "tool");
      const last = calls.at(-1);
      if (last && !notes.has(last.id)) {
        notes.set(last.id, await untoldRefusals());
      }
      for (const { id, state } of calls) {
        const note = notes.get(id);
        const field = state?.error === undefined ? "output" : "error";
        if (state && note && !state[field]?.includes(note)) {
          state[field] = `${state[field] ?? ""}\n\n${note}`;
        }
      }
    },
  });
};
