import { type CSSProperties, type PointerEvent, useMemo } from "react";
import { cx } from "../ui/index.ts";
import css from "./scrubber.module.css";
import { moveByKey, type Selection } from "./selection.ts";
import { changeCountOf, describeStep, indexAt, type Step } from "./steps.ts";

const height = 32;

/** Each step is a bar, which is taller the more paths it changed. Bars of one colour are one SVG path. */
function barsOf(steps: readonly Step[]) {
  const bars = { quiet: "", changed: "", failed: "", prompt: "" };
  for (const [index, step] of steps.entries()) {
    const [count, isPrompt] = [changeCountOf(step), step.entry.kind === "user"];
    const kind = isPrompt ? "prompt" : step.entry.is_error ? "failed" : count > 0 ? "changed" : "quiet";
    const tall = isPrompt ? height : count > 0 ? Math.min(height, 14 + 4 * Math.log2(count)) : 5;
    bars[kind] += `M${index + 0.5} ${height}v${-tall}`;
  }
  return bars;
}

/** The whole session in one line, to drag along. */
export function Scrubber({ selection }: { selection: Selection }) {
  const { steps, index, anchor, inherited, verdicts, select } = selection;
  const bars = useMemo(() => barsOf(steps), [steps]);
  const step = steps[index] as Step;
  const { label, gist } = describeStep(step);
  const share = (count: number) => `${(100 * count) / steps.length}%`;

  function onPointer(event: PointerEvent<HTMLElement>) {
    const track = event.currentTarget;
    if (event.type === "pointerdown" && event.button === 0) track.setPointerCapture(event.pointerId);
    if (!track.hasPointerCapture(event.pointerId)) return;
    const { left, width } = track.getBoundingClientRect();
    select(Math.min(Math.floor(((event.clientX - left) / width) * steps.length), steps.length - 1), event.shiftKey);
  }

  return (
    <div
      role="slider"
      tabIndex={0}
      aria-label="Step"
      aria-valuemin={1}
      aria-valuemax={steps.length}
      aria-valuenow={index + 1}
      aria-valuetext={`#${step.entry.seq} ${label} ${gist.slice(0, 80)}`}
      className={css.scrubber}
      style={{ "--steps": steps.length } as CSSProperties}
      onPointerDown={onPointer}
      onPointerMove={onPointer}
      onKeyDown={(event) => moveByKey(event, selection, -1)}
    >
      {inherited > 0 && <div className={css.inherited} style={{ width: share(inherited) }} title="Inherited" />}
      {anchor !== undefined && (
        <div
          className={css.compared}
          style={{ left: share(Math.min(index, anchor) + 0.5), width: share(Math.abs(index - anchor)) }}
        />
      )}
      <svg viewBox={`0 0 ${steps.length} ${height}`} preserveAspectRatio="none" aria-hidden>
        {Object.entries(bars).map(([kind, path]) => (
          <path key={kind} d={path} className={css[kind]} />
        ))}
      </svg>
      {[...verdicts].map(([seq, passed]) => (
        <div
          key={seq}
          className={cx(css.verdict, passed && css.passed)}
          style={{ left: share(indexAt(steps, seq) + 0.5) }}
        />
      ))}
      <div className={css.cursor} style={{ left: share(index + 0.5) }} />
    </div>
  );
}
