import { useVirtualizer } from "@tanstack/react-virtual";
import type { Blame, BlameStep } from "offshoot/client";
import { useMemo, useRef } from "react";
import { Link } from "wouter";
import { Tokens } from "../changes/code.tsx";
import { highlight } from "../changes/highlight.ts";
import { shown } from "../changes/hunk-tokens.ts";
import { useLanguage } from "../changes/languages.ts";
import { cx, modelName } from "../ui/index.ts";
import css from "./blame.module.css";
import { linkToStep } from "./links.ts";

const maxPromptChars = 300;

/** Draws only the lines near the screen. Lines that follow each other and have one step name it once. */
export function BlameLines({ blame: { path, lines, steps } }: { blame: Blame }) {
  const scroller = useRef<HTMLElement>(null);
  const language = useLanguage(path);
  const tokens = useMemo(() => highlight(lines.map(shown), language), [lines, language]);
  const byId = useMemo(() => new Map(steps.map((step) => [step.entry_id, step])), [steps]);
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 24,
    overscan: 20,
    paddingEnd: 12,
  });
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section ref={scroller} aria-label={`Lines of ${path}`} tabIndex={0} className={css.lines}>
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const entryId = lines[index]?.entry_id;
          const step = byId.get(entryId ?? "");
          const isFirst = lines[index - 1]?.entry_id !== entryId;
          return (
            <div
              key={index}
              ref={list.measureElement}
              data-index={index}
              className={cx(css.line, isFirst && index > 0 && css.first)}
              style={{ top: start }}
            >
              {step && isFirst && <StepLink step={step} />}
              {step ? (
                <Link
                  href={linkToStep(step)}
                  aria-label={`Open the step that wrote line ${index + 1}`}
                  title={detailsOf(step)}
                  tabIndex={-1}
                  data-line={index + 1}
                  className={css.number}
                />
              ) : (
                <span data-line={index + 1} className={css.number} />
              )}
              <code>
                <Tokens tokens={tokens[index] ?? []} />
              </code>
            </div>
          );
        })}
      </div>
    </section>
  );
}

const promptOf = ({ prompt }: BlameStep) => prompt?.slice(0, maxPromptChars) ?? "An MCP client's call";

const detailsOf = (step: BlameStep) =>
  [`${step.session_name} #${step.seq}`, step.model && modelName(step.model), step.abandoned && "since rewound"]
    .filter(Boolean)
    .join(" · ")
    .concat("\n", promptOf(step));

const StepLink = ({ step }: { step: BlameStep }) => (
  <Link href={linkToStep(step)} title={detailsOf(step)} className={css.step}>
    <strong className="truncate">{step.session_name}</strong>
    <span>#{step.seq}</span>
    <span className="truncate">{promptOf(step)}</span>
  </Link>
);
