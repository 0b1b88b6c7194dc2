import { useVirtualizer } from "@tanstack/react-virtual";
import { ChevronDown, ChevronRight } from "lucide-react";
import { useEffect, useMemo, useRef, useState } from "react";
import { cx, moveFocus } from "../ui/index.ts";
import css from "./diff.module.css";
import { CommentCount, FileIcon } from "./file-head.tsx";
import type { TreeRow } from "./folders.ts";
import type { ChangedFile } from "./patch.ts";

interface FileTreeProps {
  rows: readonly TreeRow<ChangedFile>[];
  current: string | undefined;
  onSelect: (path: string) => void;
}

export function FileTree({ rows: all, current, onSelect }: FileTreeProps) {
  const scroller = useRef<HTMLElement>(null);
  const [closed, setClosed] = useState<readonly string[]>([]);
  const rows = useMemo(
    () => all.filter(({ path }) => !closed.some((folder) => path !== folder && path.startsWith(folder))),
    [all, closed],
  );
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 26,
    overscan: 10,
    paddingEnd: 8,
  });
  const currentIndex = rows.findIndex(({ path }) => path === current);
  useEffect(() => {
    if (currentIndex >= 0) list.scrollToIndex(currentIndex);
  }, [list, currentIndex]);

  const toggle = (path: string) =>
    setClosed(closed.includes(path) ? closed.filter((other) => other !== path) : [...closed, path]);
  const items = list.getVirtualItems();
  const tabStop = items.some(({ index }) => index === currentIndex) ? currentIndex : items[0]?.index;

  return (
    <nav
      ref={scroller}
      aria-label="Changed files"
      className={css.tree}
      onKeyDown={(event) => moveFocus(event, "button", "vertical")}
    >
      <div style={{ height: list.getTotalSize() }}>
        {items.map(({ index, start }) => {
          const row = rows[index];
          if (!row) return null;
          const { path, name, depth, file } = row;
          const Chevron = closed.includes(path) ? ChevronRight : ChevronDown;
          return (
            <button
              key={path}
              type="button"
              title={path}
              className={cx(!file && css.folder)}
              style={{ top: start, paddingLeft: 6 + depth * 14 }}
              tabIndex={index === tabStop ? 0 : -1}
              aria-current={path === current || undefined}
              aria-expanded={file ? undefined : !closed.includes(path)}
              onClick={() => (file ? onSelect(path) : toggle(path))}
            >
              {file ? <FileIcon file={file} /> : <Chevron size={14} />}
              <span className="truncate">{name}</span>
              {file && <CommentCount file={file} />}
            </button>
          );
        })}
      </div>
    </nav>
  );
}
