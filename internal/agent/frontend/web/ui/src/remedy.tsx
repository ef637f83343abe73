// A remedy's button: it shows all that would change, and asks.
import { useEffect, useRef, useState } from "preact/hooks";
import { post, report, toast } from "./api";
import { Name } from "./changes";
import { Diff } from "./diff";
import { count, visible } from "./format";
import type { Done, Offer, Preview } from "./types";

/** How many files a question lists before it is unfolded. */
const listedAtFirst = 300;

export type Question = {
  label: string;
  preview: () => Promise<Preview>;
  /** Where the confirmation is posted. */
  path: string;
  done?: (done: Done) => void;
};

/** The question for a remedy of the workspace. */
export const about = ({ label, request }: Offer, done?: () => void): Question => ({
  label,
  preview: () => post<Preview>("workspace/preview", { request }),
  path: "workspace/remedy",
  done: ({ title, lines }) => {
    toast.set({ text: lines.length > 3 ? `${title}: ${count(lines.length, "change")} made` : lines.join("\n") });
    done?.();
  },
});

/** The dialog that confirms a remedy. It keeps its own copy of that, since the list behind it may change. */
export function RemedyDialog({ question, close }: { question: Question; close: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [preview, setPreview] = useState<Preview>();
  const [problem, setProblem] = useState<string>();
  const [busy, setBusy] = useState(false);
  const [listed, setListed] = useState(listedAtFirst);
  const loadPreview = () =>
    question.preview().then(
      (fresh) => {
        setPreview(fresh);
        setBusy(false);
      },
      (error) => {
        report(error);
        close();
      },
    );
  useEffect(() => {
    dialog.current?.showModal();
    void loadPreview();
  }, []);
  const confirm = ({ request, digest }: Preview) => {
    setBusy(true);
    post<Done>(question.path, { request, digest }).then(
      (done) => {
        close();
        question.done?.(done);
      },
      (error: Error) => {
        setProblem(error.message);
        void loadPreview();
      },
    );
  };
  const items = preview?.items ?? [];
  return (
    <dialog ref={dialog} class="remedy" aria-label={question.label} onClose={close}>
      <h2>{preview ? visible(preview.title) : "Looking at the files…"}</h2>
      {problem && (
        <p class="why" role="alert">
          {visible(problem)}. This is how it stands now.
        </p>
      )}
      <div class="plan">
        {preview?.nothing && <p>{visible(preview.nothing)}</p>}
        {items.slice(0, listed).map((item, i) => (
          <details key={item.name} open={items.length <= 5 || i === 0}>
            <summary>
              <span class="muted">{item.verb}</span> <Name text={item.name} />
            </summary>
            {item.diff ? <Diff text={item.diff} /> : <p class="muted">No lines to show.</p>}
          </details>
        ))}
        {items.length > listed && (
          <button type="button" class="quiet" onClick={() => setListed(items.length)}>
            List the other {items.length - listed}
          </button>
        )}
        {preview?.leftAlone?.map((line) => (
          <p key={line} class="muted">
            leave alone <code>{visible(line)}</code>
          </p>
        ))}
      </div>
      <div class="actions">
        {items.length > 0 && <span class="muted">{count(items.length, "change")}, which can be taken back</span>}
        <button type="button" onClick={close}>
          Cancel
        </button>
        {preview && items.length > 0 && (
          // The second click of a double click must not agree to a plan that has only just appeared.
          <button
            key={preview.digest}
            type="button"
            class="primary"
            disabled={busy}
            onClick={(event) => event.detail < 2 && confirm(preview)}
          >
            {question.label}
          </button>
        )}
      </div>
    </dialog>
  );
}
