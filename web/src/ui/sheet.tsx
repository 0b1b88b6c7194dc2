import type { ReactNode } from "react";
import css from "./sheet.module.css";

/** A column of readable width, which scrolls in the space that it is given. */
export function Sheet({ children }: { children: ReactNode }) {
  return (
    <div className={css.scroller}>
      <div className={css.sheet}>{children}</div>
    </div>
  );
}

interface SectionProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Section({ title, description, actions, children }: SectionProps) {
  return (
    <section aria-label={title} className={css.section}>
      <header>
        <div>
          <h2>{title}</h2>
          {description && <p>{description}</p>}
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}

/** Buttons at the foot of a form. */
export const Actions = ({ children }: { children: ReactNode }) => <div className={css.actions}>{children}</div>;
