import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import { cx } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import css from "./fold.module.css";

interface FoldProps {
  /** The key under which the reader's choice is remembered. */
  id: string;
  icon: ReactNode;
  label: string;
  gist?: ReactNode;
  /** Shown at the right, outside the button. */
  aside?: ReactNode;
  /** Whether the fold is open until the reader chooses. */
  open?: boolean;
  children: ReactNode;
}

/** One line, which unfolds. */
export function Fold({ id, icon, label, gist, aside, open = false, children }: FoldProps) {
  const { unfolded } = useActions();
  const [chosen, setChosen] = useState(unfolded.get(id));
  const isOpen = chosen ?? open;
  function toggle() {
    unfolded.set(id, !isOpen);
    setChosen(!isOpen);
  }
  return (
    <div>
      <div className={css.line}>
        <button type="button" aria-expanded={isOpen} onClick={toggle}>
          {icon}
          <span className={cx(css.label, "truncate")}>{label}</span>
          {gist && <span className={cx(css.gist, "truncate")}>{gist}</span>}
          <ChevronRight size={12} className={css.chevron} />
        </button>
        {aside}
      </div>
      {isOpen && <div className={css.inside}>{children}</div>}
    </div>
  );
}
