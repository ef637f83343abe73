// What every program runs on. `send` writes a line to dsh, and `deliver` takes one from it.
(send) => {
  const { parse, stringify } = JSON;
  const waiting = new Map();
  let calls = 0;
  let returned = false;

  const show = (value) => {
    if (typeof value === "string") return value;
    if (value instanceof Error) return `${value.name}: ${value.message}`;
    const plain = (_, v) =>
      typeof v === "bigint" ? String(v) : v instanceof Set ? [...v] : v instanceof Map ? Object.fromEntries(v) : v;
    return stringify(value, plain) ?? String(value);
  };
  const say = (kind, text) => send(stringify({ kind, text }));
  const print = (...values) => say("print", values.map(show).join(" "));

  class ToolCallError extends Error {
    name = "ToolCallError";
    constructor(toolName, { code, message }) {
      super(`${toolName}: ${code}: ${message}`);
      Object.assign(this, { toolName, code });
    }
  }
  const console = { log: print, info: print, warn: print, error: print, debug: print };
  Object.assign(globalThis, { ToolCallError, console });

  const host = (name, args = {}) =>
    new Promise((resolve, reject) => {
      const id = ++calls;
      send(stringify({ kind: "call", id, text: name, args }));
      waiting.set(id, { name, resolve, reject });
    });

  return {
    start(prelude, main, args) {
      globalThis.args = parse(args);
      prelude(host);
      main()
        .then((value) => {
          if (value !== undefined) print(value);
          returned = true;
        })
        .catch((error) => {
          // The engine throws null when it has no memory left for an error.
          const outOfMemory = error === null || error?.message === "out of memory";
          say(outOfMemory ? "memory-limit" : "exception", show(error ?? "out of memory"));
        })
        .catch(() => say("exception", "the program threw a value that cannot be shown"));
    },
    deliver(line) {
      const { id, value, error } = parse(line);
      const call = waiting.get(id);
      waiting.delete(id);
      if (error) call.reject(new ToolCallError(call.name, error));
      else call.resolve(value);
    },
    // idle is called whenever the program has nothing left to compute.
    idle() {
      if (waiting.size > 0) return; // calls that were not awaited still run to their end
      if (returned) say("done");
      else say("exception", "the program waits for a promise that nothing can settle");
    },
  };
}
