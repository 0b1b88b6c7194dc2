import { Fragment, memo, use } from "react";
import { cx } from "../ui/index.ts";
import type { Block } from "./blocks.ts";
import { Tokens } from "./code.tsx";
import { CommentsOn } from "./comments.tsx";
import { tokensOf } from "./hunk-tokens.ts";
import { useLanguage } from "./languages.ts";
import css from "./lines.module.css";
import type { Line, Side } from "./patch.ts";
import { ReviewContext } from "./review.ts";

export const Lines = memo(function Lines({ block }: { block: Extract<Block, { kind: "lines" }> }) {
  const { file, hunk, rows, first } = block;
  const reviewing = use(ReviewContext);
  // Comments are shown beside the patch's own lines, which those of a gap are not.
  const review = file.hunks.includes(hunk) ? reviewing : undefined;
  const tokens = tokensOf(hunk, useLanguage(file.path));
  const chosen = review?.draft?.place.path === file.path ? review.draft.place : undefined;

  function half(line: Line | undefined, side: Side, isTabStop: boolean, unified = false) {
    if (!line) return <div className={cx(css.line, css.absent)} />;
    const number = line[side] ?? 0;
    const isChosen = chosen?.side === side && (chosen.start_line ?? chosen.line) <= number && number <= chosen.line;
    const numbers = unified ? { "data-old": line.old ?? "", "data-new": line.new ?? "" } : { "data-new": number };
    const Code = { same: "span", added: "ins", deleted: "del" }[line.kind] as "span";
    return (
      <div className={cx(css.line, css[line.kind], isChosen && css.chosen)}>
        {review ? (
          <button
            type="button"
            {...numbers}
            className={css.numbers}
            aria-label={`Add a comment on ${side === "old" ? "old " : ""}line ${number}`}
            tabIndex={isTabStop ? 0 : -1}
            onClick={(event) => review.choose(file, line, side, event.shiftKey)}
          />
        ) : (
          <span {...numbers} className={css.numbers} />
        )}
        <Code className={cx(css.code, line.unended && css.unended)}>
          <Tokens tokens={tokens.get(line) ?? []} />
        </Code>
      </div>
    );
  }

  return (
    <div className={css.lines}>
      {rows.map((row, index) =>
        "kind" in row ? (
          <Fragment key={index}>
            {half(row, row.kind === "deleted" ? "old" : "new", first && index === 0, true)}
            <CommentsOn anchor={row} />
          </Fragment>
        ) : (
          <Fragment key={index}>
            <div className={css.pair}>
              {half(row.old, "old", first && index === 0 && !row.new)}
              {half(row.new, "new", first && index === 0)}
            </div>
            {row.old !== row.new && <CommentsOn anchor={row.old} under="old" />}
            <CommentsOn anchor={row.new} under="new" />
          </Fragment>
        ),
      )}
    </div>
  );
});
