import { defaultRangeExtractor, type Range, useVirtualizer } from "@tanstack/react-virtual";
import { type Ref, useCallback, useEffect, useImperativeHandle, useMemo, useRef, useState } from "react";
import { Button, moveFocus } from "../ui/index.ts";
import { type Block, blocksOf, type Choices, type Layout } from "./blocks.ts";
import { CommentsOn } from "./comments.tsx";
import css from "./diff.module.css";
import { FileHead } from "./file-head.tsx";
import { Gap, type ReadFile } from "./gap.tsx";
import { Lines } from "./lines.tsx";
import type { ChangedFile } from "./patch.ts";

export interface FileListHandle {
  show(path: string): void;
}

interface FileListProps {
  files: readonly ChangedFile[];
  layout: Layout;
  read: ReadFile | undefined;
  blameIn: string | undefined;
  /** Called with the file that is at the top. */
  onReach: (path: string | undefined) => void;
  ref: Ref<FileListHandle>;
}

/** The space above each file, which counts as part of its head. */
const margin = 12;

function estimate(block: Block | undefined): number {
  if (block?.kind === "lines") return block.rows.length * 24;
  return { head: margin + 36, gap: 28, notice: 56, foot: 1 }[block?.kind ?? "foot"];
}

export function FileList({ files, layout, read, blameIn, onReach, ref }: FileListProps) {
  const scroller = useRef<HTMLElement>(null);
  const [choices, setChoices] = useState<ReadonlyMap<string, Choices>>(new Map());
  const { blocks, spans } = useMemo(() => {
    const blocks = files.flatMap((file) => blocksOf(file, layout, choices.get(file.path)));
    const spans = new Map<string, { first: number; last: number }>();
    for (const [index, { file }] of blocks.entries())
      spans.set(file.path, { first: spans.get(file.path)?.first ?? index, last: index });
    return { blocks, spans };
  }, [files, layout, choices]);

  // Tab can reach only what is drawn, so the file that has the focus and its neighbours always have their heads drawn.
  const [focused, setFocused] = useState<{ path: string; block?: number }>();
  const rangeExtractor = useCallback(
    (range: Range) => {
      const at = files.findIndex(({ path }) => path === focused?.path);
      const near = [files[0], ...files.slice(Math.max(at - 1, 0), at + 2), files.at(-1)];
      const kept = [...near.map((file) => spans.get(file?.path ?? "")?.first), focused?.block];
      const drawn = [...defaultRangeExtractor(range), ...kept.flatMap((index) => index ?? [])];
      return [...new Set(drawn)].filter((index) => index < range.count).sort((a, b) => a - b);
    },
    [files, spans, focused],
  );

  const list = useVirtualizer({
    rangeExtractor,
    count: blocks.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => blocks[index]?.key ?? index, [blocks]),
    estimateSize: (index) => estimate(blocks[index]),
    overscan: 3,
    paddingEnd: margin,
  });
  const show = (path: string) => list.scrollToIndex(spans.get(path)?.first ?? 0, { align: "start" });
  useImperativeHandle(ref, () => ({ show }));

  const items = list.getVirtualItems();
  const reached = blocks[list.getVirtualItemForOffset((list.scrollOffset ?? 0) + margin)?.index ?? 0]?.file.path;
  useEffect(() => onReach(reached), [onReach, reached]);

  const choose: BlockViewProps["choose"] = (path, change) =>
    setChoices((all) => new Map(all).set(path, { ...all.get(path), ...change(all.get(path) ?? {}) }));

  function fold(path: string, to: Choices["fold"]) {
    // Closing a file from its stuck head would leave the reader somewhere among the files after it.
    if (to === "closed" && path === reached) show(path);
    choose(path, () => ({ fold: to }));
  }

  return (
    <section
      ref={scroller}
      aria-label="Diff"
      className={css.list}
      onKeyDown={(event) => moveFocus(event, "button[data-new]", "vertical")}
    >
      <div style={{ height: list.getTotalSize() }}>
        {[...new Set(items.map(({ index }) => blocks[index]?.file))].map((file) => {
          const span = file && spans.get(file.path);
          if (!span) return null;
          const top = (list.measurementsCache[span.first]?.start ?? 0) + margin;
          const height = (list.measurementsCache[span.last]?.end ?? 0) - top;
          const open = choices.get(file.path)?.fold !== "closed";
          return (
            // The section is as tall as the whole file, drawn or not, so that its head sticks for as long as it should.
            <section
              key={file.path}
              aria-label={file.path}
              className={css.file}
              style={{ top, height }}
              onFocus={({ target }) => {
                const index = target.closest<HTMLElement>("[data-index]")?.dataset.index;
                setFocused({ path: file.path, block: index ? Number(index) : undefined });
              }}
            >
              <FileHead {...{ file, open, blameIn }} onToggle={() => fold(file.path, open ? "closed" : "open")} />
              {items.map(({ index, key, start }) => {
                const block = blocks[index];
                if (block?.file !== file || block.kind === "head") return null;
                return (
                  <div key={key} ref={list.measureElement} data-index={index} style={{ top: start - top }}>
                    <BlockView block={block} read={read} choose={choose} />
                  </div>
                );
              })}
            </section>
          );
        })}
      </div>
    </section>
  );
}

interface BlockViewProps {
  block: Exclude<Block, { kind: "head" }>;
  read: ReadFile | undefined;
  choose: (path: string, change: (before: Choices) => Choices) => void;
}

function BlockView({ block, read, choose }: BlockViewProps) {
  const { file } = block;
  switch (block.kind) {
    case "lines":
      return <Lines block={block} />;
    case "gap": {
      const fill = (whole: readonly string[]) =>
        choose(file.path, ({ filled }) => ({ filled: { whole, gaps: [...(filled?.gaps ?? []), block.gap] } }));
      return <Gap block={block} read={read} onRead={fill} />;
    }
    case "notice":
      return (
        <p className={css.notice}>
          {block.text}
          {block.hidden && (
            <Button size="sm" onClick={() => choose(file.path, () => ({ fold: "open" }))}>
              Show it
            </Button>
          )}
        </p>
      );
    case "foot":
      return (
        <div className={css.foot}>
          <CommentsOn anchor={file} />
        </div>
      );
  }
}
