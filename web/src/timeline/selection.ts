import type { KeyboardEvent } from "react";
import type { Step } from "./steps.ts";

/** What the scrubber and the list both show, and how they move. */
export interface Selection {
  readonly steps: readonly Step[];
  readonly index: number;
  /** The other end of a comparison. */
  readonly anchor: number | undefined;
  /** How many of the first steps a fork has from its source. */
  readonly inherited: number;
  /** Whether a search's check passed, by the number of the entry. */
  readonly verdicts: ReadonlyMap<number, boolean>;
  /** `Infinity` follows the latest step. With `extend`, a comparison starts at the step that is left. */
  select(index: number, extend?: boolean): void;
}

const page = 10;

/** Moves by the arrows, Page Up and Down, Home and End. `down` is the way in which the down arrow goes. */
export function moveByKey(event: KeyboardEvent, { index, select }: Selection, down: 1 | -1): void {
  const distances: Partial<Record<string, number>> = {
    ...{ ArrowLeft: -1, ArrowRight: 1, ArrowUp: -down, ArrowDown: down },
    ...{ PageUp: -down * page, PageDown: down * page, Home: -Infinity, End: Infinity },
  };
  const distance = distances[event.key];
  if (distance === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  select(index + distance, event.shiftKey);
}

/** Whether the step's changes are part of the comparison. */
export const isCompared = ({ index, anchor }: Selection, step: number): boolean =>
  anchor !== undefined && step > Math.min(index, anchor) && step <= Math.max(index, anchor);
