import { FileDiff, PanelLeft, SearchX } from "lucide-react";
import { type ReactNode, useLayoutEffect, useMemo, useRef, useState } from "react";
import { cx, DiffStat, EmptyState, IconButton, Input, plural, Tabs } from "../ui/index.ts";
import { useStored } from "../ui/stored.ts";
import type { Layout } from "./blocks.ts";
import css from "./diff.module.css";
import { FileList, type FileListHandle } from "./file-list.tsx";
import { FileTree } from "./file-tree.tsx";
import { treeRows } from "./folders.ts";
import type { ReadFile } from "./gap.tsx";
import { parsePatch } from "./patch.ts";
import { type Review, ReviewContext } from "./review.ts";
import { useReviewing } from "./use-reviewing.ts";

interface DiffViewProps {
  /** The patch as git prints it. */
  patch: string;
  /** Shows only these of the patch's files. */
  only?: readonly string[];
  /** Without a review, the diff is read-only. */
  review?: Review;
  /** With this, the unchanged lines between hunks can be shown. */
  read?: ReadFile;
  /** The session whose files are the diff's new side. With this, each file leads to its blame. */
  blameIn?: string;
  /** Shown at the right of the toolbar. */
  actions?: ReactNode;
  /** Shown in place of the files, if there are none. */
  empty?: ReactNode;
  className?: string;
}

const layouts = [
  { id: "unified", label: "Unified" },
  { id: "split", label: "Split" },
] as const;

/** The widths that a split diff needs, and that the tree needs to stand beside the files instead of over them. */
const [splitWidth, treeWidth] = [640, 860];

/** Fills its parent, whose height must be bounded, and suits itself to that parent's width. */
export function DiffView({ patch, only, review, read, blameIn, actions, empty, className }: DiffViewProps) {
  const all = useMemo(() => {
    const wanted = only && new Set(only);
    return parsePatch(patch).filter(({ path }) => wanted?.has(path) ?? true);
  }, [patch, only]);
  const [filter, setFilter] = useState("");
  const { rows, files } = useMemo(() => {
    const rows = treeRows(all.filter(({ path }) => path.toLowerCase().includes(filter.trim().toLowerCase())));
    return { rows, files: rows.flatMap(({ file }) => file ?? []) };
  }, [all, filter]);
  const reviewing = useReviewing(review, all);

  const [root, width] = useWidth();
  const [preferred, setPreferred] = useStored(localStorage, "diff-layout", "unified");
  const layout: Layout = preferred === "split" && width >= splitWidth ? "split" : "unified";
  const isWide = width >= treeWidth;
  const [treeWanted, setTreeWanted] = useState<boolean>();
  const hasTree = treeWanted ?? (isWide && all.length > 1);
  const [current, setCurrent] = useState<string>();
  const list = useRef<FileListHandle>(null);

  function select(path: string) {
    list.current?.show(path);
    setCurrent(path);
    if (!isWide) setTreeWanted(undefined);
  }
  const sum = (key: "additions" | "deletions") => all.reduce((total, file) => total + file[key], 0);

  return (
    <div ref={root} className={cx(css.view, className)}>
      {(all.length > 0 || actions) && (
        <div className={css.toolbar}>
          {all.length > 0 && (
            <>
              <IconButton
                icon={PanelLeft}
                label="File tree"
                aria-pressed={hasTree}
                onClick={() => setTreeWanted(!hasTree)}
              />
              <strong>
                {filter ? `${files.length} of ${plural(all.length, "file")}` : plural(all.length, "file")}
              </strong>
              <DiffStat additions={sum("additions")} deletions={sum("deletions")} />
            </>
          )}
          <div className={css.actions}>
            {all.length > 0 && width >= splitWidth && (
              <Tabs label="Layout" variant="segmented" tabs={layouts} value={layout} onChange={setPreferred} />
            )}
            {actions}
          </div>
        </div>
      )}
      {all.length === 0 ? (
        (empty ?? <EmptyState icon={FileDiff} title="No changes" />)
      ) : (
        <ReviewContext value={reviewing}>
          <div className={css.body}>
            {hasTree && (
              <div className={cx(css.side, !isWide && css.over)}>
                <Input
                  type="search"
                  aria-label="Filter files"
                  placeholder="Filter files"
                  value={filter}
                  onChange={(event) => setFilter(event.target.value)}
                />
                <FileTree rows={rows} current={current} onSelect={select} />
              </div>
            )}
            {files.length > 0 ? (
              <FileList ref={list} {...{ files, layout, read, blameIn }} onReach={setCurrent} />
            ) : (
              <EmptyState icon={SearchX} title="No changed file matches" />
            )}
          </div>
        </ReviewContext>
      )}
    </div>
  );
}

function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = () => setWidth(ref.current?.offsetWidth ?? 0);
    const observer = new ResizeObserver(measure);
    if (ref.current) observer.observe(ref.current);
    measure();
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}
