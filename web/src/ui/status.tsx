import { CircleAlert, CirclePause, CircleSmall, Hand, LoaderCircle } from "lucide-react";
import type { ComponentProps, ComponentType } from "react";
import { cx } from "./classes.ts";
import css from "./status.module.css";

export type Tone = "neutral" | "accent" | "success" | "warning" | "danger";

interface BadgeProps extends ComponentProps<"span"> {
  tone?: Tone;
  icon?: ComponentType<{ size: number }>;
}

export function Badge({ tone = "neutral", icon: Icon, className, children, ...rest }: BadgeProps) {
  return (
    <span {...rest} className={cx(css.badge, css[tone], className)}>
      {Icon && <Icon size={12} />}
      {children}
    </span>
  );
}

export const Spinner = ({ size = 14 }: { size?: number }) => <LoaderCircle size={size} className={css.spin} />;

const statuses = {
  idle: { label: "Idle", tone: "neutral", Icon: CircleSmall },
  running: { label: "Running", tone: "accent", Icon: Spinner },
  waiting: { label: "Waiting for you", tone: "warning", Icon: Hand },
  interrupted: { label: "Interrupted", tone: "warning", Icon: CirclePause },
  failed: { label: "Failed", tone: "danger", Icon: CircleAlert },
} as const;

export type Status = keyof typeof statuses;

export function StatusBadge({ status }: { status: Status }) {
  const { label, tone, Icon } = statuses[status];
  return (
    <Badge tone={tone} icon={Icon}>
      {label}
    </Badge>
  );
}

export function StatusIcon({ status }: { status: Status }) {
  const { label, tone, Icon } = statuses[status];
  return (
    <span role="img" aria-label={label} title={label} className={cx(css.icon, css[tone])}>
      <Icon size={14} />
    </span>
  );
}

/** Lines added and removed. */
export function DiffStat({ additions, deletions }: { additions: number; deletions: number }) {
  return (
    <span className={css.stat} title={`Lines: ${additions} added, ${deletions} removed`}>
      <span className={css.success}>+{additions.toLocaleString("en")}</span>
      <span className={css.danger}>−{deletions.toLocaleString("en")}</span>
    </span>
  );
}

export const Kbd = ({ children }: { children: string }) => <kbd className={css.kbd}>{children}</kbd>;
