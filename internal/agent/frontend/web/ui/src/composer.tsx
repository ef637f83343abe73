import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { get, post, report } from "./api";
import { useDraft } from "./draft";
import { cached, sent, short } from "./format";
import type { Home, Option, Update } from "./types";

/** What completes the last word: a file after @, or a command after a first /. */
function useCompletions(path: string, text: string) {
  const [found, setFound] = useState<Option[]>([]);
  const word = /(?:^|\s)(@\S*)$/.exec(text)?.[1] ?? /^\/\S*$/.exec(text)?.[0];
  useEffect(() => {
    const stop = new AbortController();
    const lookUp = async (typed: string): Promise<Option[]> => {
      if (typed.startsWith("/")) return get<Option[]>(`${path}/commands`, stop.signal);
      const files = await get<string[]>(`files?q=${encodeURIComponent(typed.slice(1))}`, stop.signal);
      return files.map((file) => ({ label: `@${file}` }));
    };
    if (word === undefined) setFound([]);
    else lookUp(word).then(setFound, () => {});
    return () => stop.abort();
  }, [path, word]);
  // A command that is typed in full is offered no other, so that Enter runs it.
  const commands = found.some(({ label }) => label === word) ? [] : found.filter(({ label }) => word && label.startsWith(word));
  const files = found.filter(({ label }) => label.startsWith("@"));
  return { word, options: word?.startsWith("@") ? files : commands, dismiss: () => setFound([]) };
}

export function Composer({ state, home }: { state: Update; home: Home }) {
  const [text, setText] = useDraft(state.id);
  const [chosen, setChosen] = useState(0);
  const box = useRef<HTMLTextAreaElement>(null);
  const sending = useRef<Promise<unknown>>(Promise.resolve());
  const path = `sessions/${state.id}`;
  const { word, options, dismiss } = useCompletions(path, text);

  // A deferred effect would take the focus from wherever a quick user has put it.
  useLayoutEffect(() => box.current?.focus(), []);
  useLayoutEffect(() => {
    box.current?.style.setProperty("height", "auto");
    if (text) box.current?.style.setProperty("height", `${box.current.scrollHeight}px`);
  }, [text]);
  useEffect(() => setChosen(0), [word]);

  const giveBack = (texts: string[]) => setText((typed) => [...texts, typed].filter(Boolean).join("\n"));
  const stop = () => post<string[]>(`${path}/stop`).then(giveBack, report);
  const complete = ({ label }: Option) => {
    setText(text.replace(/\S*$/, () => `${label} `));
    box.current?.focus();
  };
  // One at a time, so that messages keep their order, and none overtakes the choice of a permission mode.
  const enqueue = (action: string, body: object, failed?: () => void) => {
    sending.current = sending.current
      .then(() => post(`${path}/${action}`, body))
      .catch((error) => {
        report(error);
        failed?.();
      });
  };
  const send = () => {
    const message = box.current?.value ?? "";
    if (!message.trim()) return;
    setText("");
    enqueue("send", { text: message }, () => giveBack([message]));
  };
  const press = (event: KeyboardEvent) => {
    const option = options[chosen];
    if (event.isComposing || event.shiftKey) return;
    if (option && (event.key === "Enter" || event.key === "Tab")) complete(option);
    else if (option && event.key === "ArrowDown") setChosen((chosen + 1) % options.length);
    else if (option && event.key === "ArrowUp") setChosen((chosen + options.length - 1) % options.length);
    else if (option && event.key === "Escape") dismiss();
    else if (event.key === "Escape" && state.running) stop();
    else if (event.key === "Enter") send();
    else return;
    event.preventDefault();
  };

  const configure = (settings: object) => enqueue("configure", settings);
  const chooseModel = (label: string) => {
    const model = label === otherModel ? prompt("The model's name") : label;
    if (model) configure({ model });
  };
  return (
    <div class="composer">
      {options.length > 0 && (
        <div class="completions">
          {options.map((option, i) => (
            <button
              key={option.label}
              type="button"
              class="clip"
              tabIndex={-1}
              aria-current={i === chosen}
              onClick={() => complete(option)}
            >
              {option.label} <small>{option.detail}</small>
            </button>
          ))}
        </div>
      )}
      <textarea
        ref={box}
        rows={1}
        aria-label="Message"
        placeholder={
          state.running ? "Type to steer the next step" : "Ask for a change. @ names a file, / lists commands, ! runs one in the shell."
        }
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
          onClick={() => enqueue("plan", { planning: !state.planning })}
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
          {/^!(?!\[)/.test(text) ? "Run" : state.running ? "Steer" : "Send"}
        </button>
      </div>
    </div>
  );
}

const otherModel = "Another model…";

type PickerProps = { name: string; value: string; options: Option[]; disabled: boolean; choose: (label: string) => void };

/** A list of choices. It shows the value that dsh reports, so a choice that failed is not shown as made. */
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
