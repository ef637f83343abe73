import { useState } from "preact/hooks";
import { Fold } from "./fold";
import { count, visible } from "./format";
import type { Change } from "./types";

const kinds: Record<string, string> = { "+": "added", "-": "removed", " ": "same" };

/** A unified diff. Lines are numbered if its hunks say where they are. */
export function Diff({ text, limit = 200 }: { text: string; limit?: number }) {
  const [shown, setShown] = useState(limit);
  const lines = text
    .replace(/^--- .*\n\+\+\+ .*\n/, "")
    .replace(/\n$/, "")
    .split("\n");
  let numbers: [number, number] | undefined;
  const rows = lines.slice(0, shown).map((line, row) => {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line);
    if (hunk) numbers = [Number(hunk[1]), Number(hunk[2])];
    const kind = kinds[line[0] ?? " "];
    if (!kind) return hunk && row === 0 ? null : <div class="line gap">{hunk ? "⋯" : visible(line)}</div>;
    const before = numbers && kind !== "added" ? numbers[0]++ : undefined;
    const after = numbers && kind !== "removed" ? numbers[1]++ : undefined;
    return (
      <div key={row} class={`line ${kind}`}>
        {numbers && <span class="number">{after ?? before}</span>}
        <span class="sign">{line[0]}</span>
        <span>{visible(line.slice(1).replace(/\r$/, ""))}</span>
      </div>
    );
  });
  return (
    <div class="diff">
      {rows}
      {lines.length > shown && (
        <button type="button" class="more" onClick={() => setShown(shown + 2000)}>
          {lines.length - shown} more lines
        </button>
      )}
    </div>
  );
}

/** Files with their diffs, a screenful at first however many there are. */
export function Changes({ changes, open }: { changes: Change[]; open?: boolean }) {
  const [listed, setListed] = useState(10);
  return (
    <>
      {changes.slice(0, listed).map((change, i) => (
        <Fold key={`${i} ${change.path}`} class="card" open={open} summary={<code class="clip">{visible(change.path)}</code>}>
          <Diff text={change.diff} />
        </Fold>
      ))}
      {changes.length > listed && (
        <button type="button" class="quiet" onClick={() => setListed(listed + 200)}>
          {count(changes.length - listed, "more file")}
        </button>
      )}
    </>
  );
}
