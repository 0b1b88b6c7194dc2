import { CircleAlert, Info, type LucideIcon, SearchX, TriangleAlert } from "lucide-react";
import { ApiError } from "offshoot/client";
import type { ReactNode } from "react";
import { Button } from "./button.tsx";
import { cx } from "./classes.ts";
import css from "./notice.module.css";
import { Spinner } from "./status.tsx";

const icons = { neutral: Info, warning: TriangleAlert, danger: CircleAlert };

interface NoticeProps {
  tone?: keyof typeof icons;
  action?: ReactNode;
  className?: string;
  children: ReactNode;
}

export function Notice({ tone = "neutral", action, className, children }: NoticeProps) {
  const Icon = icons[tone];
  return (
    <div role={tone === "danger" ? "alert" : "status"} className={cx(css.notice, css[tone], className)}>
      <Icon size={14} />
      <div className={css.text}>{children}</div>
      {action}
    </div>
  );
}

/** The cause of anything thrown, and the server's next step if it gave one. */
export function describeError(error: unknown): { message: string; hint?: string } {
  if (typeof error !== "object" || !error || !("message" in error)) return { message: String(error) };
  return {
    message: String(error.message),
    hint: "hint" in error && typeof error.hint === "string" ? error.hint : undefined,
  };
}

export function ErrorNotice({ error, ...rest }: { error: unknown } & Pick<NoticeProps, "action" | "className">) {
  const { message, hint } = describeError(error);
  return (
    <Notice tone="danger" {...rest}>
      <p>{message}</p>
      {hint && <p className={css.hint}>{hint}</p>}
    </Notice>
  );
}

interface EmptyStateProps {
  icon: LucideIcon;
  title: string;
  action?: ReactNode;
  children?: ReactNode;
}

/** Fills its parent, and says what would be there and how to get it. */
export function EmptyState({ icon: Icon, title, action, children }: EmptyStateProps) {
  return (
    <div className={css.empty}>
      <span className={css.emblem}>
        <Icon size={20} strokeWidth={1.75} />
      </span>
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {action && <div className={css.actions}>{action}</div>}
    </div>
  );
}

/** A spinner that fills its parent. It appears late, so that a quick answer shows no flicker. */
export function Loading() {
  return (
    <div role="status" aria-label="Loading" className={cx(css.empty, css.loading)}>
      <Spinner size={18} />
    </div>
  );
}

export const isGone = (error: unknown) => error instanceof ApiError && error.status === 404;

/** Fills its parent while a query has no data: a spinner, or why it failed. */
export function Pending({ query }: { query: { error: unknown; refetch(): unknown } }) {
  if (!query.error) return <Loading />;
  const { message, hint } = describeError(query.error);
  // The server's hint for this names the command that lists them, and trying again would not help.
  if (isGone(query.error)) {
    return (
      <EmptyState icon={SearchX} title={message}>
        It may have been deleted. Check the address, or choose a page from the bar above.
      </EmptyState>
    );
  }
  return (
    <EmptyState icon={CircleAlert} title={message} action={<Button onClick={() => query.refetch()}>Try again</Button>}>
      {hint}
    </EmptyState>
  );
}
