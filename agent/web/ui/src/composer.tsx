import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, post, report } from "./api";
import { cached, sent, short } from "./format";
import type { Home, Option, Update } from "./types";

/** What is typed outlives a visit to another page. */
const drafts = new Map<string, string>();

export function Composer({ state, home }: { state: Update; home: Home }) {
  const [text, setText] = useState(drafts.get(state.id) ?? "");
  const [files, setFiles] = useState<string[]>([]);
  const [chosen, setChosen] = useState(0);
  const box = useRef<HTMLTextAreaElement>(null);
  const sending = useRef<Promise<unknown>>(Promise.resolve());
  const mention = /(?:^|\s)@(\S*)$/.exec(text)?.[1];
  const path = `sessions/${state.id}`;

  // A deferred effect would take the focus from wherever a quick user has put it.
  useLayoutEffect(() => box.current?.focus(), []);
  useLayoutEffect(() => {
    drafts.set(state.id, text);
    box.current?.style.setProperty("height", "auto");
    if (text) box.current?.style.setProperty("height", `${box.current.scrollHeight}px`);
  }, [state.id, text]);
  useEffect(() => {
    const stop = new AbortController();
    setChosen(0);
    if (mention === undefined) setFiles([]);
    else get<string[]>(`files?q=${encodeURIComponent(mention)}`, stop.signal).then(setFiles, () => {});
    return () => stop.abort();
  }, [mention]);

  const giveBack = (texts: string[]) => setText((typed) => [...texts, typed].filter(Boolean).join("\n"));
  const stop = () => post<string[]>(`${path}/stop`).then(giveBack, report);
  const complete = (file: string) => {
    setText(text.replace(/@\S*$/, () => `@${file} `));
    box.current?.focus();
  };
  const send = () => {
    const message = box.current?.value ?? "";
    if (!message.trim()) return;
    setText("");
    // One at a time, so that messages keep their order.
    sending.current = sending.current
      .then(() => post(`${path}/send`, { text: message }))
      .catch((error) => {
        report(error);
        giveBack([message]);
      });
  };
  const press = (event: KeyboardEvent) => {
    const file = mention === undefined ? undefined : files[chosen];
    if (event.isComposing || event.shiftKey) return;
    if (file && (event.key === "Enter" || event.key === "Tab")) complete(file);
    else if (file && event.key === "ArrowDown") setChosen((chosen + 1) % files.length);
    else if (file && event.key === "ArrowUp") setChosen((chosen + files.length - 1) % files.length);
    else if (file && event.key === "Escape") setFiles([]);
    else if (event.key === "Escape" && state.running) stop();
    else if (event.key === "Enter") send();
    else return;
    event.preventDefault();
  };

  const configure = (settings: object) => post(`${path}/configure`, settings).catch(report);
  const chooseModel = (label: string) => {
    const model = label === otherModel ? prompt("The model's name") : label;
    if (model) configure({ model });
  };
  return (
    <div class="composer">
      {files.length > 0 && (
        <div class="completions">
          {files.map((file, i) => (
            <button key={file} type="button" tabIndex={-1} aria-current={i === chosen} onClick={() => complete(file)}>
              {file}
            </button>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder={state.running ? "Type to steer the next step" : "Ask for a change. @ names a file."}
        value={text}
        onInput={(e) => setText(e.currentTarget.value)}
        onKeyDown={press}
      />
      <div class="controls">
        <Picker
          name="Model"
          value={state.model}
          options={[...home.models, { label: otherModel }]}
          disabled={state.running}
          choose={chooseModel}
        />
        <Picker name="Permission" value={state.mode} options={home.modes} disabled={state.running} choose={(mode) => configure({ mode })} />
        <Picker
          name="Preset"
          value={state.preset}
          options={home.presets.map((label) => ({ label }))}
          disabled={state.title !== ""}
          choose={(preset) => configure({ preset })}
        />
        <button
          type="button"
          class="quiet"
          aria-pressed={state.planning}
          title="Change nothing until a plan is approved"
          onClick={() => post(`${path}/plan`, { planning: !state.planning }).catch(report)}
        >
          Plan
        </button>
        <small class="figures clip" title={`Context: ${short(state.context)} of ${short(state.window)} tokens`}>
          {sent(state.usage) > 0 &&
            `↑${short(sent(state.usage))} ↓${short(state.usage.outputTokens)} · ${state.cost} · ${cached(state.usage)} cached`}
        </small>
        {state.running && (
          <button type="button" onClick={stop}>
            Stop
          </button>
        )}
        <button type="button" class="primary" disabled={!text.trim()} onClick={send}>
          {state.running ? "Steer" : "Send"}
        </button>
      </div>
    </div>
  );
}

const otherModel = "Another model…";

type PickerProps = { name: string; value: string; options: Option[]; disabled: boolean; choose: (label: string) => void };

/** It shows what is in force, not what was asked for. */
function Picker({ name, value, options, disabled, choose }: PickerProps) {
  const all = options.some((option) => option.label === value) ? options : [{ label: value }, ...options];
  return (
    <select
      aria-label={name}
      title={name}
      value={value}
      disabled={disabled}
      onChange={({ currentTarget: select }) => {
        const label = select.value;
        select.value = value;
        choose(label);
      }}
    >
      {all.map((option) => (
        <option key={option.label} value={option.label} title={option.detail}>
          {option.label || name}
        </option>
      ))}
    </select>
  );
}
