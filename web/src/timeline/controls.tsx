import { ChevronLeft, ChevronRight, ChevronsLeft, ChevronsRight, Radio } from "lucide-react";
import { Button, IconButton, useShortcut } from "../ui/index.ts";
import { Scrubber } from "./scrubber.tsx";
import type { Selection } from "./selection.ts";
import { changeCountOf } from "./steps.ts";
import css from "./timeline.module.css";

interface ControlsProps {
  selection: Selection;
  isFollowing: boolean;
  isRunning: boolean;
}

/** The scrubber, with buttons and keys that move along it. */
export function Controls({ selection, isFollowing, isRunning }: ControlsProps) {
  const { steps, index, select } = selection;
  const orStay = (found: number) => found >= 0 && select(found);
  const previousChange = () => orStay(steps.findLastIndex((step, at) => at < index && changeCountOf(step) > 0));
  const nextChange = () => orStay(steps.findIndex((step, at) => at > index && changeCountOf(step) > 0));
  useShortcut("ArrowLeft", () => select(index - 1));
  useShortcut("ArrowRight", () => select(index + 1));
  useShortcut("[", previousChange);
  useShortcut("]", nextChange);
  return (
    <div className={css.controls}>
      <div className={css.arrows}>
        <IconButton icon={ChevronsLeft} label="Previous change" title="Previous change ([)" onClick={previousChange} />
        <IconButton
          icon={ChevronLeft}
          label="Previous step"
          title="Previous step (←)"
          onClick={() => select(index - 1)}
        />
        <IconButton icon={ChevronRight} label="Next step" title="Next step (→)" onClick={() => select(index + 1)} />
        <IconButton icon={ChevronsRight} label="Next change" title="Next change (])" onClick={nextChange} />
      </div>
      <Scrubber selection={selection} />
      <Button
        icon={Radio}
        className={css.latest}
        title="Stay at the latest step as more come"
        aria-pressed={isFollowing}
        onClick={() => select(isFollowing ? index : Infinity)}
      >
        {isRunning ? "Live" : "Latest"}
      </Button>
    </div>
  );
}
