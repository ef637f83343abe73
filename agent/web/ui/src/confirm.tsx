import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";

type Props = { label: string; quiet?: boolean; disabled?: boolean; run: () => void; children: ComponentChildren };

/** A button that asks before it changes files. */
export function Confirm({ label, quiet, disabled, run, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const close = () => dialog.current?.close();
  return (
    <>
      <button type="button" class={quiet ? "quiet" : undefined} disabled={disabled} onClick={() => dialog.current?.showModal()}>
        {label}
      </button>
      <dialog ref={dialog} aria-label={label}>
        <p>{children}</p>
        <div class="actions">
          <button type="button" onClick={close}>
            Cancel
          </button>
          <button
            type="button"
            class="primary"
            onClick={() => {
              close();
              run();
            }}
          >
            {label}
          </button>
        </div>
      </dialog>
    </>
  );
}
