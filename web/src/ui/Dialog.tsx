import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { useShortcut } from "../keys";
import { Button } from "./Button";
import "./Dialog.css";

interface DialogProps {
  title: string;
  onClose: () => void;
  /** Called for Enter, or a button with type="submit". */
  onSubmit?: () => void;
  buttons?: ReactNode;
  children: ReactNode;
}

/** A modal form, open for as long as it is rendered. Its first field, or else its first button, gets the focus. */
export function Dialog({ title, onClose, onSubmit, buttons, children }: DialogProps): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={ref} className="dialog" aria-labelledby={heading} onCancel={onClose}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit?.();
        }}
      >
        <h2 id={heading}>{title}</h2>
        {children}
        <div className="row dialog-buttons">
          <Button onClick={onClose}>{buttons ? "Cancel" : "Close"}</Button>
          {buttons}
        </div>
      </form>
    </dialog>
  );
}

interface PanelProps {
  label: string;
  title: ReactNode;
  actions?: ReactNode;
  onClose: () => void;
  children: ReactNode;
}

/** Details at the right of a page, as the last child of an element with class="split". Escape closes it. */
export function Panel({ label, title, actions, onClose, children }: PanelProps): ReactNode {
  useShortcut("Escape", onClose);
  return (
    <aside className="panel" aria-label={label}>
      <header className="row">
        <h2 className="grow">{title}</h2>
        {actions}
        <Button look="quiet" icon={X} label="Close" onClick={onClose} />
      </header>
      <div className="panel-body">{children}</div>
    </aside>
  );
}
