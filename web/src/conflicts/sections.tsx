import type { ConflictedFile, ConflictVersion } from "offshoot/client";
import { type ReactNode, useId } from "react";
import { Excerpt } from "../changes/excerpt.tsx";
import { cx, Textarea } from "../ui/index.ts";
import { type Choice, type Section, textOf } from "./choices.ts";
import css from "./conflict.module.css";

interface Control {
  choice: Choice | undefined;
  onChoose: (choice: Choice) => void;
}

const labels = { session: "Session's", base: "Base's", both: "Both", edit: "Edit" };
const bothSides = ["session", "base"] as const;

/** One conflict between markers, with the lines around it. */
export function MarkedSection({ title, section, ...control }: Control & { title: string; section: Section }) {
  const { choice } = control;
  // An edit starts from what was chosen before it.
  const start = textOf(section, choice && choice.take !== "edit" ? choice : { take: "both" });
  return (
    <Choosing {...{ title, start }} takes={["session", "base", "both", "edit"]} {...control}>
      {section.above && <pre className={css.context}>{section.above}</pre>}
      <div className={css.sides}>
        {bothSides.map((side) => (
          <Side key={side} side={side} choice={choice} text={section[side]} note="No lines" />
        ))}
      </div>
      <Editor label={`Text for ${title.toLowerCase()}`} {...control} />
      {section.below && <pre className={css.context}>{section.below}</pre>}
    </Choosing>
  );
}

/** A conflict that has no markers, or broken ones. */
export function WholeFile({ file: { now, sides }, ...control }: Control & { file: ConflictedFile }) {
  const takes = [...(sides ? bothSides : []), ...(now.kind === "text" ? (["edit"] as const) : [])];
  return (
    <Choosing title="The whole file" start={now.text ?? ""} takes={takes} {...control}>
      {sides ? (
        <div className={css.sides}>
          {bothSides.map((side) => (
            <Side key={side} side={side} choice={control.choice} {...contentOf(sides[side])} />
          ))}
        </div>
      ) : (
        <p className={css.note}>Git no longer knows its two sides. Remove its markers, or ask the agent to.</p>
      )}
      <Editor label="Text of the file" {...control} />
    </Choosing>
  );
}

function contentOf({ kind, bytes = 0, text }: ConflictVersion): { text?: string; note: string } {
  const size = `${bytes.toLocaleString("en")} bytes`;
  const notes = {
    text: "An empty file",
    binary: `A binary file of ${size}`,
    large: `A file of ${size}, too large to show`,
    link: `A link to ${text}`,
    submodule: `A submodule at ${text?.slice(0, 12)}`,
    absent: "No file. Taking this side deletes it.",
  };
  return { text: kind === "text" ? text : undefined, note: notes[kind] };
}

interface ChoosingProps extends Control {
  title: string;
  takes: readonly Choice["take"][];
  /** The text that an edit starts with. */
  start: string;
  children: ReactNode;
}

function Choosing({ title, takes, start, choice, onChoose, children }: ChoosingProps) {
  const id = useId();
  return (
    <section aria-labelledby={id} className={css.section}>
      <header>
        <h3 id={id}>{title}</h3>
        <div role="radiogroup" aria-labelledby={id} className={css.takes}>
          {takes.map((take) => (
            <label key={take}>
              <input
                type="radio"
                name={id}
                checked={choice?.take === take}
                onChange={() => onChoose(take === "edit" ? { take, text: choice?.text ?? start } : { take })}
              />
              {labels[take]}
            </label>
          ))}
        </div>
      </header>
      {children}
    </section>
  );
}

interface SideProps {
  side: (typeof bothSides)[number];
  choice: Choice | undefined;
  text?: string;
  /** Shown if there is no text. */
  note: string;
}

function Side({ side, choice, text, note }: SideProps) {
  const isKept = choice?.take === side || choice?.take === "both";
  return (
    <div className={cx(css.side, isKept && css.kept)}>
      <h4>
        {labels[side]}
        {isKept && <span>Kept</span>}
      </h4>
      {text ? <Excerpt label={`${labels[side]} lines`} text={text} /> : <p className={css.note}>{note}</p>}
    </div>
  );
}

function Editor({ label, choice, onChoose }: Control & { label: string }) {
  if (choice?.take !== "edit") return null;
  return (
    <div className={css.editor}>
      <Textarea
        aria-label={label}
        spellCheck={false}
        value={choice.text}
        onChange={(event) => onChoose({ take: "edit", text: event.target.value })}
      />
    </div>
  );
}
