import { ChevronDown, ChevronRight, File, FileSymlink, FileX } from "lucide-react";
import type { FolderItem } from "offshoot/client";
import { useMemo, useState } from "react";
import { FileIcon } from "../changes/file-head.tsx";
import { cx, moveFocus } from "../ui/index.ts";
import { describeError } from "../ui/notice.tsx";
import css from "./files.module.css";
import { type Marks, pathIn } from "./marks.ts";
import { type Range, usePathView } from "./queries.ts";

/** Which folders are open: those that the reader has opened, and those above each file that they have looked at. */
export function useOpenFolders(current = "") {
  const [open, setOpen] = useState<ReadonlySet<string>>(new Set());
  const [revealed, setRevealed] = useState("");
  if (current !== revealed) {
    setRevealed(current);
    setOpen(new Set([...open, ...current.split("/").map((_, depth, names) => names.slice(0, depth + 1).join("/"))]));
  }
  return {
    isOpen: (path: string) => open.has(path),
    toggle: (path: string) =>
      setOpen(new Set(open.has(path) ? [...open].filter((other) => other !== path) : [...open, path])),
  };
}

export type OpenFolders = ReturnType<typeof useOpenFolders>;

interface Tree extends OpenFolders {
  range: Range;
  marks: Marks;
  current: string | undefined;
  onSelect: (path: string) => void;
}

/** Only the folders that are open are read. */
export const FolderTree = (tree: Tree) => (
  <nav aria-label="Folder" className={css.tree} onKeyDown={(event) => moveFocus(event, "button", "vertical")}>
    <Folder path="" depth={0} tree={tree} />
  </nav>
);

const itemsPerPage = 200;
const byName = new Intl.Collator("en", { numeric: true });
const inOrder = (a: FolderItem, b: FolderItem) =>
  Number(b.kind === "folder") - Number(a.kind === "folder") || byName.compare(a.name, b.name);

function Folder({ path, depth, tree }: { path: string; depth: number; tree: Tree }) {
  const { data, error } = usePathView(tree.range.sessionId, tree.range.at, path || undefined);
  const [shown, setShown] = useState(itemsPerPage);
  const [there, gone] = [data?.kind === "folder" ? data.items : undefined, tree.marks.gone.get(path)];
  const items = useMemo(
    () =>
      [...new Map([...(gone ?? []), ...(there ?? []).map((item) => [item.name, item] as const)]).values()].sort(
        inOrder,
      ),
    [there, gone],
  );
  const indent = { paddingLeft: 8 + depth * 14 };
  const note = error ? describeError(error).message : data && items.length === 0 && "Empty";
  return (
    <ul className={css.items}>
      {items.slice(0, shown).map((item) => (
        <Item key={item.name} item={item} path={pathIn(path, item.name)} depth={depth} tree={tree} />
      ))}
      {items.length > shown && (
        <li>
          <button type="button" className={css.faint} style={indent} onClick={() => setShown(shown + itemsPerPage)}>
            Show more of {items.length.toLocaleString("en")}
          </button>
        </li>
      )}
      {note && (
        <li className={css.note} style={indent}>
          {note}
        </li>
      )}
    </ul>
  );
}

const icons = { file: File, link: FileSymlink, skipped: FileX };

function Item({ item, path, depth, tree }: { item: FolderItem; path: string; depth: number; tree: Tree }) {
  const { name, kind, ignored } = item;
  const isOpen = kind === "folder" ? tree.isOpen(path) : undefined;
  const Icon = kind === "folder" ? (isOpen ? ChevronDown : ChevronRight) : icons[kind];
  const status = tree.marks.statuses.get(path);
  const tag = kind === "skipped" ? "not kept" : ignored && "ignored";
  return (
    <li>
      <button
        type="button"
        title={path}
        className={cx(tag && css.faint, status === "deleted" && css.deleted)}
        style={{ paddingLeft: 8 + depth * 14 }}
        aria-current={path === tree.current || undefined}
        aria-expanded={isOpen}
        onClick={() => (kind === "folder" ? tree.toggle(path) : tree.onSelect(path))}
      >
        <Icon size={14} className={css.faint} />
        <span className="truncate">{name}</span>
        {tag && <small>{tag}</small>}
        {status && <FileIcon file={{ status }} />}
      </button>
      {isOpen && <Folder path={path} depth={depth + 1} tree={tree} />}
    </li>
  );
}
