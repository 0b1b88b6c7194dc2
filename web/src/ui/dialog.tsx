import { X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { createPortal } from "react-dom";
import { Button, IconButton } from "./button.tsx";
import { cx } from "./classes.ts";
import css from "./dialog.module.css";
import { ErrorNotice } from "./notice.tsx";

export interface DialogProps {
  title: string;
  description?: ReactNode;
  onClose: () => void;
  /** Called by Cancel, before `onClose`. Escape keeps what was typed. */
  onDiscard?: () => void;
  /** The main button. Enter in a field, or Ctrl-Enter anywhere, presses it. */
  action?: { label: string; onSubmit: () => void; busy?: boolean; disabled?: boolean; danger?: boolean };
  /** What the last try threw. */
  error?: unknown;
  /** Shown at the left of the buttons. */
  footer?: ReactNode;
  /** `full` has room for a diff. */
  wide?: boolean | "full";
  children?: ReactNode;
}

/**
 * A modal form, open for as long as it is mounted. A click outside does not close it, which would lose what was typed.
 */
export function Dialog({ title, description, onClose, onDiscard, action, error, footer, wide, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, textarea, select, [type=submit]")?.focus();
    // Closing, as opposed to removing, gives the focus back to what had it.
    return () => dialog?.close();
  }, []);

  function cancel() {
    onDiscard?.();
    onClose();
  }

  function onKeyDown(event: KeyboardEvent<HTMLFormElement>) {
    // React passes events up through a portal, to whatever opened the dialog.
    event.stopPropagation();
    if (event.key !== "Enter") return;
    const isSubmit = event.metaKey || event.ctrlKey;
    // An Enter that is still held was meant for whatever opened the dialog, or for its last question.
    if (event.repeat && (isSubmit || !(event.target instanceof HTMLTextAreaElement))) return event.preventDefault();
    if (!isSubmit) return;
    event.preventDefault();
    event.currentTarget.requestSubmit();
  }

  return createPortal(
    <dialog
      ref={ref}
      className={cx(css.dialog, wide && (wide === "full" ? css.full : css.wide))}
      aria-labelledby={titleId}
      // `close` alone comes a frame late, and would undo a key that has opened the dialog again since.
      onCancel={(event) => event.target === event.currentTarget && onClose()}
      // A browser may close it with no `cancel` first.
      onClose={({ target, currentTarget }) => target === currentTarget && !currentTarget.open && onClose()}
    >
      <form
        onKeyDown={onKeyDown}
        onSubmit={(event) => {
          event.preventDefault();
          event.stopPropagation();
          if (action && !action.busy && !action.disabled) action.onSubmit();
        }}
      >
        <header className={css.header}>
          <h2 id={titleId}>{title}</h2>
          <IconButton icon={X} label="Close" size="sm" onClick={onClose} />
          {description && <p>{description}</p>}
        </header>
        {children && <div className={css.body}>{children}</div>}
        {error ? <ErrorNotice error={error} className={css.error} /> : null}
        {action && (
          <footer className={css.footer}>
            <div>{footer}</div>
            <Button onClick={cancel}>Cancel</Button>
            <Button
              type="submit"
              variant={action.danger ? "danger" : "primary"}
              busy={action.busy}
              disabled={action.disabled}
              // The first click of a double click may have brought up a further question.
              onClick={(event) => action.danger && event.detail > 1 && event.preventDefault()}
            >
              {action.label}
            </Button>
          </footer>
        )}
      </form>
    </dialog>,
    document.body,
  );
}
