import { useVirtualizer } from "@tanstack/react-virtual";
import { memo, useMemo, useRef } from "react";
import { Tokens } from "../changes/code.tsx";
import { highlight } from "../changes/highlight.ts";
import { shown } from "../changes/hunk-tokens.ts";
import { useLanguage } from "../changes/languages.ts";
import css from "./files.module.css";

interface FileLinesProps {
  path: string;
  text: string;
  /** The numbers of the lines to mark. */
  added: ReadonlySet<number>;
}

/** Draws only the lines near the screen, and keeps its place as the text changes. */
export const FileLines = memo(function FileLines({ path, text, added }: FileLinesProps) {
  const scroller = useRef<HTMLElement>(null);
  const language = useLanguage(path);
  const lines = useMemo(() => {
    const plain = text.replace(/\n$/, "").split("\n");
    return highlight(
      plain.map((line) => shown({ text: line })),
      language,
    );
  }, [text, language]);
  const list = useVirtualizer({
    count: lines.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 20,
    overscan: 10,
    paddingStart: 6,
    paddingEnd: 12,
  });
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section ref={scroller} aria-label={`Lines of ${path}`} tabIndex={0} className={css.lines}>
      <div style={{ height: list.getTotalSize() }}>
        {list.getVirtualItems().map(({ index, start }) => {
          const Line = added.has(index + 1) ? "ins" : "div";
          return (
            <Line
              key={index}
              ref={list.measureElement}
              data-index={index}
              data-line={index + 1}
              className={css.line}
              style={{ top: start }}
            >
              <code>
                <Tokens tokens={lines[index] ?? []} />
              </code>
            </Line>
          );
        })}
      </div>
    </section>
  );
});
