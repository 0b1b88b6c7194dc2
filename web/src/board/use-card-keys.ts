import { type RefObject, useEffect, useEffectEvent, useLayoutEffect, useState } from "react";
import { flushSync } from "react-dom";
import { type Column, locate, type Move, withMove } from "./columns.ts";

const arrows: Record<string, [across: number, down: number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

const cardIdOf = (target: EventTarget | null) => (target instanceof HTMLElement ? target.dataset.card : undefined);

/** The arrow keys go from card to card. Space picks one up, and then they carry it. Gives the move being made. */
export function useCardKeys(board: RefObject<HTMLElement | null>, columns: Column[], onDrop?: (move: Move) => void) {
  const [held, setHeld] = useState<Move>();
  const [focusedId, setFocusedId] = useState<string>();
  const linkOf = (id?: string) => board.current?.querySelector<HTMLElement>(`[data-card="${id}"]`);

  /** A card far from the screen is drawn only once it is the focused one. */
  function focus(id: string | undefined) {
    if (!id) return;
    flushSync(() => setFocusedId(id));
    linkOf(id)?.focus();
  }

  // A card that changes column is a new element, and the focus went with the old one.
  useLayoutEffect(() => {
    if (document.activeElement === document.body) linkOf(focusedId)?.focus();
  });

  // A card that is carried within its column keeps the focus, so nothing else would scroll to it.
  useLayoutEffect(() => {
    if (held) linkOf(held.taskId)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  });

  const attendTo = useEffectEvent((id: string | undefined) => {
    setHeld((move) => (move?.taskId === id ? move : undefined));
    setFocusedId(id);
  });

  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    const at = locate(held ? withMove(columns, held) : columns, cardIdOf(event.target));
    if (!at || event.altKey || event.metaKey || event.ctrlKey) return;
    const arrow = arrows[event.key];
    if (arrow && held) setHeld(carried(columns, held, at, arrow));
    else if (arrow) focus(neighbour(columns, at, arrow));
    else if (held && [" ", "Enter", "Escape"].includes(event.key)) {
      if (event.key !== "Escape") onDrop?.(held);
      setHeld(undefined);
    } else if (event.key === " " && onDrop) setHeld({ taskId: at.task.id, stepId: at.step.id, beforeId: at.beforeId });
    else return;
    event.preventDefault();
  });

  useEffect(() => {
    const listening = new AbortController();
    const options = { signal: listening.signal };
    document.addEventListener("keydown", onKeyDown, options);
    document.addEventListener("focusin", ({ target }) => attendTo(cardIdOf(target)), options);
    document.addEventListener("pointerdown", () => attendTo(undefined), options);
    return () => listening.abort();
  }, []);

  return { held, focusedId };
}

type Place = { column: number; row: number };

function neighbour(columns: Column[], { column, row }: Place, [across, down]: [number, number]): string | undefined {
  if (down) return columns[column]?.tasks[row + down]?.id;
  const ahead = across > 0 ? columns.slice(column + 1) : columns.slice(0, column).reverse();
  const tasks = ahead.find((each) => each.tasks.length > 0)?.tasks;
  return (tasks?.[row] ?? tasks?.at(-1))?.id;
}

function carried(columns: Column[], held: Move, { column, row }: Place, [across, down]: [number, number]): Move {
  const target = columns[column + across];
  if (!target) return held;
  const others = target.tasks.filter(({ id }) => id !== held.taskId);
  return { ...held, stepId: target.step.id, beforeId: others[Math.max(0, row + down)]?.id };
}
