import { FileText } from "lucide-react";
import { useMemo } from "react";
import { cx, EmptyState } from "../ui/index.ts";
import { FileView } from "./file-view.tsx";
import css from "./files.module.css";
import { FolderTree, type OpenFolders } from "./folder-tree.tsx";
import { marksOf } from "./marks.ts";
import { type Compared, type Range, usePathView } from "./queries.ts";
import { Unread } from "./unread.tsx";

interface StepFilesProps {
  range: Range;
  compared: Compared | undefined;
  path: string | undefined;
  folders: OpenFolders;
  onOpen: (path: string | undefined) => void;
  onGoTo: (seq: number) => void;
}

/** The folder as it was at a step, and one of its files. */
export function StepFiles({ range, compared, path, folders, onOpen, onGoTo }: StepFilesProps) {
  const top = usePathView(range.sessionId, range.at);
  // At the earlier end of a comparison, none of its changes has been made yet.
  const marks = useMemo(() => marksOf(range.at === range.to ? compared : undefined), [range, compared]);
  if (!top.data) return <Unread query={top} />;
  return (
    <div className={cx(css.files, path && css.hasFile)}>
      <FolderTree {...folders} range={range} marks={marks} current={path} onSelect={onOpen} />
      {path ? (
        <FileView key={path} {...{ range, path, compared, onGoTo }} onClose={() => onOpen(undefined)} />
      ) : (
        <div className={css.file}>
          <EmptyState icon={FileText} title="Choose a file">
            It stays open as you move, so you can watch it change.
          </EmptyState>
        </div>
      )}
    </div>
  );
}
