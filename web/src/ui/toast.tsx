import { CircleAlert, CircleCheck, X } from "lucide-react";
import { useSyncExternalStore } from "react";
import { Button, IconButton } from "./button.tsx";
import { cx } from "./classes.ts";
import { describeError } from "./notice.tsx";
import { createSignal } from "./signal.ts";
import css from "./toast.module.css";

interface Toast {
  id: number;
  message: string;
  hint?: string;
  failed?: boolean;
  action?: { label: string; onSelect: () => void };
}

const shown = createSignal<readonly Toast[]>([]);
let lastId = 0;

const dismiss = (id: number) => shown.set(shown.get().filter((other) => other.id !== id));

function show(content: Omit<Toast, "id">): void {
  const id = ++lastId;
  const others = shown.get().filter(({ message }) => message !== content.message);
  shown.set([...others.slice(-2), { ...content, id }]);
  const readingMs = (content.message + (content.hint ?? "")).length * 80;
  setTimeout(() => dismiss(id), Math.max(readingMs, content.failed || content.action ? 12_000 : 4000));
}

/** Says that something was done. */
export const toast = (message: string, action?: Toast["action"]) => show({ message, action });

export const toastError = (error: unknown) => show({ ...describeError(error), failed: true });

export function Toasts() {
  const toasts = useSyncExternalStore(shown.subscribe, shown.get);
  return (
    <div className={css.toasts} aria-live="polite">
      {toasts.map(({ id, message, hint, failed, action }) => (
        <div key={id} role={failed ? "alert" : undefined} className={cx(css.toast, failed && css.failed)}>
          {failed ? <CircleAlert size={16} /> : <CircleCheck size={16} />}
          <div>
            <p>{message}</p>
            {hint && <p className={css.hint}>{hint}</p>}
          </div>
          {action && (
            <Button
              size="sm"
              onClick={() => {
                dismiss(id);
                action.onSelect();
              }}
            >
              {action.label}
            </Button>
          )}
          <IconButton icon={X} label="Dismiss" size="sm" onClick={() => dismiss(id)} />
        </div>
      ))}
    </div>
  );
}
