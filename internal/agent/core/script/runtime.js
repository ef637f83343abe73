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
  // Calls that were not awaited still run to their end.
  const finish = () => returned && waiting.size === 0 && say("done");

  class ToolCallError extends Error {
    name = "ToolCallError";
    constructor(toolName, { code, message }) {
      super(`${toolName}: ${code}: ${message}`);
      Object.assign(this, { toolName, code });
    }
  }
  Object.assign(globalThis, { ToolCallError, console: { log: print, info: print, warn: print, error: print, debug: print } });

  const host = (name, args = {}) =>
    new Promise((resolve, reject) => {
      send(stringify({ kind: "call", id: ++calls, text: name, args }));
      waiting.set(calls, { name, resolve, reject });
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
        // The engine throws null when it has no memory left for an error.
        .catch((error) => say(error === null || error?.message === "out of memory" ? "memory-limit" : "exception", show(error ?? "out of memory")))
        .catch(() => say("exception", "the program threw a value that cannot be shown"));
    },
    deliver(line) {
      const { id, value, error } = parse(line);
      const call = waiting.get(id);
      waiting.delete(id);
      if (error) call.reject(new ToolCallError(call.name, error));
      else call.resolve(value);
    },
    // rest is called whenever the program has nothing left to compute.
    rest() {
      finish();
      if (!returned && waiting.size === 0) say("exception", "the program waits for a promise that nothing can settle");
    },
  };
}
