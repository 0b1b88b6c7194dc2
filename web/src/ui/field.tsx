import { ChevronDown } from "lucide-react";
import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";
import { cx } from "./classes.ts";
import css from "./field.module.css";

const Labelled = createContext<{ id?: string; "aria-describedby"?: string }>({});

/** Labels the one Input, Textarea or Select inside it. */
export function Field({ label, hint, children }: { label: string; hint?: ReactNode; children: ReactNode }) {
  const id = useId();
  const hintId = hint ? `${id}-hint` : undefined;
  return (
    <div className={css.field}>
      <label htmlFor={id}>{label}</label>
      <Labelled value={{ id, "aria-describedby": hintId }}>{children}</Labelled>
      {hint && <p id={hintId}>{hint}</p>}
    </div>
  );
}

/** Fields side by side, where there is room. */
export const FieldRow = ({ children }: { children: ReactNode }) => <div className={css.row}>{children}</div>;

export function Input({ className, ...rest }: ComponentProps<"input">) {
  return <input autoComplete="off" {...use(Labelled)} {...rest} className={cx(css.control, className)} />;
}

/** Grows with its text. */
export function Textarea({ className, ...rest }: ComponentProps<"textarea">) {
  return <textarea rows={4} {...use(Labelled)} {...rest} className={cx(css.control, css.textarea, className)} />;
}

export function Select({ className, ...rest }: ComponentProps<"select">) {
  return (
    <span className={cx(css.select, className)}>
      <select {...use(Labelled)} {...rest} className={css.control} />
      <ChevronDown size={14} />
    </span>
  );
}

export function Checkbox({ label, ...rest }: ComponentProps<"input"> & { label: ReactNode }) {
  return (
    <label className={css.checkbox}>
      <input type="checkbox" {...rest} />
      {label}
    </label>
  );
}
