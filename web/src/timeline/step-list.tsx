import { useVirtualizer } from "@tanstack/react-virtual";
import { GitFork } from "lucide-react";
import { memo, useEffect, useId, useRef } from "react";
import { useActions } from "../session/actions.ts";
import { useFileCount } from "../session/use-file-count.ts";
import { Badge, cx, plural } from "../ui/index.ts";
import { isCompared, moveByKey, type Selection } from "./selection.ts";
import { describeStep, type Step } from "./steps.ts";
import css from "./timeline.module.css";

export function StepList({ selection }: { selection: Selection }) {
  const { steps, index: current, inherited, verdicts, select } = selection;
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: steps.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 30,
    overscan: 5,
    paddingStart: 6,
    paddingEnd: 6,
    scrollPaddingStart: 36,
    scrollPaddingEnd: 36,
  });
  useEffect(() => list.scrollToIndex(current), [list, current]);
  const items = list.getVirtualItems();

  return (
    <div
      ref={scroller}
      role="listbox"
      tabIndex={0}
      aria-label="Steps"
      aria-activedescendant={items.some(({ index }) => index === current) ? `${id}-${current}` : undefined}
      className={css.steps}
      onKeyDown={(event) => moveByKey(event, selection, 1)}
    >
      <div style={{ height: list.getTotalSize() }}>
        {items.map(({ index, start }) => {
          const step = steps[index] as Step;
          return (
            // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the list has the focus
            <div
              key={step.entry.id}
              id={`${id}-${index}`}
              role="option"
              aria-selected={index === current}
              aria-setsize={steps.length}
              aria-posinset={index + 1}
              className={cx(
                css.step,
                step.entry.kind === "user" && css.prompt,
                isCompared(selection, index) && css.compared,
              )}
              style={{ top: start }}
              onClick={(event) => select(index, event.shiftKey)}
            >
              <Summary step={step} passed={verdicts.get(step.entry.seq)} isInherited={index < inherited} />
            </div>
          );
        })}
      </div>
    </div>
  );
}

interface SummaryProps {
  step: Step;
  /** A search's verdict. */
  passed: boolean | undefined;
  isInherited: boolean;
}

const Summary = memo(function Summary({ step, passed, isInherited }: SummaryProps) {
  const { Icon, label, gist } = describeStep(step);
  const { entry } = step;
  const count = useFileCount(useActions().sessionId, entry.changed, entry) + entry.changed_local.length;
  return (
    <>
      <span className={css.seq}>#{entry.seq}</span>
      <Icon size={14} role="img" aria-label={label} className={cx(entry.is_error && css.failed)} />
      <span className={cx("truncate", step.call && css.code)}>{gist || label}</span>
      {passed !== undefined && <Badge tone={passed ? "success" : "danger"}>{passed ? "Passes" : "Fails"}</Badge>}
      {count > 0 && (
        <Badge tone="accent" title={`${plural(count, "path")} changed`}>
          {count}
          <span className="visually-hidden"> changed</span>
        </Badge>
      )}
      {isInherited && <GitFork size={12} role="img" aria-label="Inherited" />}
    </>
  );
});
