// What is typed and not sent. dsh keeps it, so that it outlives a reload, and a restart on another port.
import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { get, post } from "./api";

/** The text that has been typed in this page, by session id. */
const typed = new Map<string, string>();
const saving = new Set<string>();

/** Sends one request at a time, until dsh has the latest text. If dsh cannot be reached, the next key tries again. */
async function save(id: string) {
  if (saving.has(id)) return;
  saving.add(id);
  for (let text: string | undefined; text !== typed.get(id); ) {
    text = typed.get(id);
    await post(`sessions/${id}/draft`, { text }).catch(() => {});
  }
  saving.delete(id);
}

export function useDraft(id: string) {
  const [text, setText] = useState(typed.get(id) ?? "");
  useEffect(() => {
    if (typed.has(id)) return;
    get<string>(`sessions/${id}/draft`).then(
      // If the person has begun to type meanwhile, the saved text may be only the start of that.
      (saved) => !typed.has(id) && setText(saved),
      () => {},
    );
  }, [id]);
  useLayoutEffect(() => {
    if (text === (typed.get(id) ?? "")) return;
    typed.set(id, text);
    void save(id);
  }, [id, text]);
  return [text, setText] as const;
}
