import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { Button, isFocusIdle, Textarea } from "../ui/index.ts";
import css from "./comments.module.css";

/** Moves the focus from a comment or a form to the line that it is under, or else to its file's head or its dialog. */
export function focusLineOf(element: Element | null): void {
  let row = element?.closest("[data-comments]")?.previousElementSibling;
  while (row?.matches("[data-comments]")) row = row.previousElementSibling;
  const line = [...(row?.querySelectorAll<HTMLElement>("button[data-new]") ?? [])].at(-1);
  const around = element
    ?.closest("section, dialog")
    ?.querySelector<HTMLElement>("button[aria-expanded], [type=submit]");
  (line ?? around)?.focus({ preventScroll: true });
}

interface CommentFormProps {
  label: string;
  /** Shown in place of the label. */
  hint?: string;
  body: string;
  onChange: (body: string) => void;
  action: string;
  busy: boolean;
  onSubmit: () => void;
  onCancel: () => void;
  onEscape: (() => void) | undefined;
  /** More buttons. */
  children?: ReactNode;
}

export function CommentForm({ label, hint, body, action, busy, children, ...on }: CommentFormProps) {
  const field = useRef<HTMLTextAreaElement>(null);
  // The form is mounted again whenever it scrolls into view, and must then neither scroll nor take the focus.
  // A new label means that other lines have been chosen.
  useEffect(() => {
    const isNew = document.activeElement?.matches("button[data-new]") && !hint;
    if (isNew || isFocusIdle()) field.current?.focus({ preventScroll: true });
    // By the next frame the list has made room for it.
    if (isNew) requestAnimationFrame(() => field.current?.parentElement?.scrollIntoView({ block: "nearest" }));
  }, [label]);

  function leave(how: () => void) {
    focusLineOf(field.current);
    how();
  }
  const submit = () => body.trim() && !busy && leave(on.onSubmit);

  function onKeyDown(event: KeyboardEvent) {
    event.stopPropagation();
    if (event.key === "Escape" && on.onEscape) leave(on.onEscape);
    else if (event.key === "Enter" && (event.metaKey || event.ctrlKey)) submit();
    else return;
    event.preventDefault();
  }

  return (
    <div className={css.form}>
      <Textarea
        ref={field}
        rows={3}
        aria-label={label}
        placeholder="What should the agent change here?"
        value={body}
        readOnly={busy}
        onChange={(event) => on.onChange(event.target.value)}
        onKeyDown={onKeyDown}
      />
      <footer>
        <span aria-live="polite" className="truncate">
          {hint ?? label}
        </span>
        {children}
        <Button size="sm" onClick={() => leave(on.onCancel)}>
          Cancel
        </Button>
        <Button size="sm" variant="primary" disabled={!body.trim()} busy={busy} onClick={submit}>
          {action}
        </Button>
      </footer>
    </div>
  );
}
