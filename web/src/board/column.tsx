import { useDroppable } from "@dnd-kit/core";
import { defaultRangeExtractor, useVirtualizer } from "@tanstack/react-virtual";
import { Plus, Zap } from "lucide-react";
import type { Step, Workflow } from "offshoot/client";
import { useCallback, useRef } from "react";
import { cx, IconButton } from "../ui/index.ts";
import css from "./board.module.css";
import { Card } from "./card.tsx";
import type { Column } from "./columns.ts";
import { StepIcon } from "./step-icon.tsx";

interface ColumnProps {
  column: Column;
  workflow: Workflow;
  focusedId: string | undefined;
  heldId: string | undefined;
  isTarget: boolean;
  onAdd: ((step: Step) => void) | undefined;
}

export function ColumnView({ column, workflow, isTarget, onAdd, ...marked }: ColumnProps) {
  const { step, tasks } = column;
  return (
    <section
      aria-label={step.name}
      data-empty={tasks.length === 0 || undefined}
      className={cx(css.column, isTarget && css.target)}
    >
      <header>
        <StepIcon step={step} workflow={workflow} />
        <h2 className="truncate">{step.name}</h2>
        <span className={css.count}>{tasks.length}</span>
        {step.on_enter && (
          <span className={css.automation} title="A card that comes here starts an agent">
            <Zap size={12} />
            Starts an agent
          </span>
        )}
        {onAdd && <IconButton icon={Plus} size="sm" label={`New task in ${step.name}`} onClick={() => onAdd(step)} />}
      </header>
      <Cards column={column} workflow={workflow} {...marked} />
    </section>
  );
}

/** The height of a card with a title of one line, and no badges. */
const usualHeight = 60;

/** Draws only the cards near the screen, so that a drag costs the same on any board. The focused one is always drawn. */
function Cards({ column: { step, tasks }, workflow, focusedId, heldId }: Omit<ColumnProps, "isTarget" | "onAdd">) {
  const { setNodeRef } = useDroppable({ id: step.id });
  const scroller = useRef<HTMLDivElement>(null);
  const focused = tasks.findIndex(({ id }) => id === focusedId);
  const list = useVirtualizer({
    count: tasks.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => tasks[index]?.id ?? index, [tasks]),
    estimateSize: () => usualHeight,
    rangeExtractor(range) {
      const near = defaultRangeExtractor(range);
      return focused < 0 || near.includes(focused) ? near : [...near, focused].sort((a, b) => a - b);
    },
    overscan: 3,
    gap: 6,
    paddingStart: 2,
    paddingEnd: 8,
    // Scrolling can happen while React renders, as when a card is given the focus.
    useFlushSync: false,
  });
  return (
    <div ref={scroller} className={css.scroller}>
      <ul ref={setNodeRef} data-step={step.id} className={css.cards} style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ key, index, start }) => {
          const task = tasks[index];
          return (
            task && (
              <li
                key={key}
                ref={list.measureElement}
                data-index={index}
                data-task={task.id}
                aria-posinset={index + 1}
                aria-setsize={tasks.length}
                style={{ top: start }}
              >
                <Card task={task} workflow={workflow} held={task.id === heldId} />
              </li>
            )
          );
        })}
      </ul>
    </div>
  );
}
