import {
  type CollisionDetection,
  DndContext,
  type DragMoveEvent,
  DragOverlay,
  MouseSensor,
  TouchSensor,
  useSensor,
  useSensors,
} from "@dnd-kit/core";
import type { Step, Task, Workflow } from "offshoot/client";
import { useLayoutEffect, useRef, useState } from "react";
import { cx } from "../ui/index.ts";
import css from "./board.module.css";
import { CardFace } from "./card.tsx";
import { ColumnView } from "./column.tsx";
import { columnsOf, locate, type Move, matches, withMove } from "./columns.ts";
import { useCardKeys } from "./use-card-keys.ts";
import { useMoves } from "./use-moves.ts";

interface BoardProps {
  workflow: Workflow;
  tasks: readonly Task[];
  search: string;
  /** Archived cards can be opened and restored, but not moved. */
  archived: boolean;
  onAdd: (step: Step) => void;
}

const mouse = { activationConstraint: { distance: 5 } };
/** A drag by touch needs a long press, so that a swipe still scrolls. */
const touch = { activationConstraint: { delay: 250, tolerance: 8 } };

export function Board({ workflow, tasks, search, archived, onAdd }: BoardProps) {
  const board = useRef<HTMLDivElement>(null);
  const sensors = useSensors(useSensor(MouseSensor, mouse), useSensor(TouchSensor, touch));
  const [all, commit] = useMoves(columnsOf(workflow.steps, tasks));
  const found = all.map(({ step, tasks }) => ({ step, tasks: tasks.filter((task) => matches(task, search)) }));
  const { held, focusedId } = useCardKeys(board, found, archived ? undefined : commit);
  const [dragged, setDragged] = useState<Move>();
  const moving = dragged ?? held;
  const columns = moving ? withMove(found, moving) : found;
  const at = locate(columns, moving?.taskId);

  // A phone shows one column, and an empty one would look like an empty board.
  useLayoutEffect(() => {
    board.current?.querySelector("section:not([data-empty])")?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, []);

  function onDragMove(event: DragMoveEvent) {
    const move = moveOf(event);
    setDragged((last) => (last?.stepId === move?.stepId && last?.beforeId === move?.beforeId ? last : move));
  }

  function onDragEnd(event: DragMoveEvent) {
    const move = moveOf(event);
    if (move) void commit(move);
    setDragged(undefined);
  }

  return (
    <DndContext
      sensors={sensors}
      collisionDetection={underPointer}
      accessibility={unannounced}
      onDragMove={onDragMove}
      onDragEnd={onDragEnd}
      onDragCancel={() => setDragged(undefined)}
    >
      <div ref={board} className={cx(css.board, dragged && css.dragging)}>
        {columns.map((column) => (
          <ColumnView
            key={column.step.id}
            column={column}
            workflow={workflow}
            focusedId={focusedId}
            heldId={held?.taskId}
            isTarget={at?.step === column.step}
            onAdd={archived ? undefined : onAdd}
          />
        ))}
      </div>
      <DragOverlay dropAnimation={null}>{dragged && at && <CardFace task={at.task} lifted />}</DragOverlay>
      <p role="status" className={held ? css.help : "visually-hidden"}>
        {held && at && `${at.step.name}, place ${at.row + 1}. Arrow keys move it, Space drops it, Escape cancels.`}
      </p>
      <p id="card-keys" hidden>
        Press Space to move this card.
      </p>
    </DndContext>
  );
}

/** The library would read out ids. The keyboard's moves are announced in words instead. */
const silence = () => undefined;
const unannounced = {
  announcements: { onDragStart: silence, onDragOver: silence, onDragEnd: silence, onDragCancel: silence },
};

/** The column that the pointer is in or nearest to, and the first card there whose middle is below the pointer. */
const underPointer: CollisionDetection = ({ active, droppableContainers, pointerCoordinates: pointer }) => {
  if (!pointer) return [];
  const column = droppableContainers
    .flatMap(({ node }) => node.current ?? [])
    .sort((a, b) => Math.abs(middleOf(a).x - pointer.x) - Math.abs(middleOf(b).x - pointer.x))
    .at(0);
  if (!column?.dataset.step) return [];
  const others = [...column.querySelectorAll<HTMLElement>("[data-task]")].filter(
    ({ dataset }) => dataset.task !== active.id,
  );
  // Cards far below the column's edge are not drawn, so a pointer there would seem to be past the last one.
  const y = Math.min(pointer.y, column.parentElement?.getBoundingClientRect().bottom ?? pointer.y);
  const before = others.find((card) => middleOf(card).y > y);
  return [{ id: column.dataset.step, data: { beforeId: before?.dataset.task } }];
};

function middleOf(element: Element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

function moveOf({ active, collisions }: DragMoveEvent): Move | undefined {
  const column = collisions?.[0];
  return column && { taskId: String(active.id), stepId: String(column.id), beforeId: column.data?.beforeId };
}
