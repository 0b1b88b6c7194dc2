import { ChevronDown } from "lucide-react";
import { type ComponentProps, createContext, type ReactNode, use, useId } from "react";
import { cx } from "./classes.ts";
import css from "./field.module.css";

const Labelled = createContext<{ id?: string; "aria-describedby"?: string }>({});

interface FieldProps {
  label: string;
  hint?: ReactNode;
  /** The field's values are too long to share a row on a phone. */
  long?: boolean;
  children: ReactNode;
}

/** Labels the one Input, Textarea or Select inside it. */
export function Field({ label, hint, long, children }: FieldProps) {
  const id = useId();
  const hintId = hint ? `${id}-hint` : undefined;
  return (
    <div className={cx(css.field, long && css.long)}>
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
