import type { ReactNode } from "react";
import { cx } from "./classes.ts";
import { moveFocus } from "./keys.ts";
import css from "./tabs.module.css";

interface TabsProps<Id extends string> {
  label: string;
  tabs: readonly { id: Id; label: string; icon?: ReactNode; count?: number; title?: string }[];
  value: Id | undefined;
  onChange: (id: Id) => void;
  /** `line` divides a page; `segmented` is a small switch between views of one thing. */
  variant?: "line" | "segmented";
  className?: string;
}

export function Tabs<Id extends string>({ label, tabs, value, onChange, variant = "line", className }: TabsProps<Id>) {
  const reachable = tabs.some(({ id }) => id === value) ? value : tabs[0]?.id;
  return (
    <div
      role="tablist"
      aria-label={label}
      className={cx(css.tabs, css[variant], className)}
      onKeyDown={(event) => moveFocus(event, "[role=tab]", "horizontal")?.click()}
    >
      {tabs.map((tab) => (
        <button
          key={tab.id}
          ref={tab.id === value && variant === "line" ? reveal : undefined}
          type="button"
          role="tab"
          title={tab.title}
          aria-selected={tab.id === value}
          tabIndex={tab.id === reachable ? 0 : -1}
          onClick={() => onChange(tab.id)}
        >
          {tab.icon}
          <span className="truncate">{tab.label}</span>
          {tab.count ? <span className={css.count}>{tab.count}</span> : null}
        </button>
      ))}
    </div>
  );
}

function reveal(tab: HTMLElement | null): void {
  tab?.scrollIntoView({ block: "nearest", inline: "nearest" });
}
