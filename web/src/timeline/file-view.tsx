import { ArrowLeft, Binary, Download, FileMinus, FileSymlink, FileText, FileX, Folder, Weight } from "lucide-react";
import type { PathView } from "offshoot/client";
import { useMemo } from "react";
import { client } from "../api/client.ts";
import { useDownload } from "../api/files.ts";
import { parsePatch } from "../changes/patch.ts";
import { Button, EmptyState, IconButton, plural } from "../ui/index.ts";
import { FileLines } from "./file-lines.tsx";
import css from "./files.module.css";
import { type Compared, type Range, usePathView } from "./queries.ts";
import { Unread } from "./unread.tsx";

interface FileViewProps {
  range: Range;
  path: string;
  /** The comparison that leads up to this step. */
  compared: Compared | undefined;
  onClose: () => void;
  onGoTo: (seq: number) => void;
}

export function FileView({ range: { sessionId, at }, path, compared: latest, onClose, onGoTo }: FileViewProps) {
  const query = usePathView(sessionId, at, path);
  const view = query.data;
  // The file and the comparison come one after the other, and one step's marks must not be put on another's lines.
  const compared = latest?.to.id === view?.at.id ? latest : undefined;
  const patch = compared?.patch ?? "";
  const added = useMemo(() => addedLines(patch, path), [patch, path]);
  const isDeleted = compared?.files.some((file) => file.path === path && file.status === "deleted");
  const lastSeen = isDeleted ? compared?.from?.seq : undefined;
  const download = useDownload();
  const save = (at: string) =>
    download.mutate({ name: path.replace(/.*\//s, ""), read: () => client.sessions.file(sessionId, { path, at }) });

  function content({ at: { seq }, ...view }: NonNullable<typeof query.data>) {
    if (view.kind === "text" && view.text) return <FileLines path={path} text={view.text} added={added} />;
    if (view.kind === "image") {
      return (
        <div className={css.image}>
          <img src={view.url} alt={`${path} at #${seq}`} />
        </div>
      );
    }
    if (view.kind !== "missing") return <NoLines view={view} />;
    if (!lastSeen) return <EmptyState icon={FileMinus} title={`There is no such file at #${seq}`} />;
    const back = <Button onClick={() => onGoTo(lastSeen)}>Show it at #{lastSeen}</Button>;
    return <EmptyState icon={FileMinus} title="This file was deleted" action={back} />;
  }

  return (
    <div className={css.file}>
      <header>
        <IconButton icon={ArrowLeft} label="Back to the folder" className={css.back} onClick={onClose} />
        <h3 className="truncate" title={path}>
          {path}
        </h3>
        {view && "bytes" in view && <span>{formatBytes(view.bytes)}</span>}
        {view && ("bytes" in view || view.kind === "large") && (
          <Button variant="ghost" size="sm" icon={Download} busy={download.isPending} onClick={() => save(view.at.id)}>
            Download
          </Button>
        )}
      </header>
      {view ? content(view) : <Unread query={query} />}
    </div>
  );
}

function NoLines({ view }: { view: Exclude<PathView, { kind: "image" | "missing" }> }) {
  switch (view.kind) {
    case "text":
      return <EmptyState icon={FileText} title="This file is empty" />;
    case "binary":
      return <EmptyState icon={Binary} title="This is a binary file" />;
    case "large":
      return (
        <EmptyState icon={Weight} title="This file is too large to show">
          It has more than {formatBytes(view.limit)}. You can download it.
        </EmptyState>
      );
    case "link":
      return (
        <EmptyState icon={FileSymlink} title="This is a link">
          It leads to <code>{view.target}</code>
        </EmptyState>
      );
    case "skipped":
      return (
        <EmptyState icon={FileX} title="Its content was not kept">
          The reason: {view.reason}.
        </EmptyState>
      );
    case "folder":
      return <EmptyState icon={Folder} title={`This is a folder of ${plural(view.items.length, "item")}`} />;
  }
}

function addedLines(patch: string, path: string): Set<number> {
  const hunks = parsePatch(patch).find((file) => file.path === path)?.hunks ?? [];
  return new Set(hunks.flatMap(({ lines }) => lines.flatMap((line) => (line.kind === "added" && line.new) || [])));
}

function formatBytes(bytes: number): string {
  if (bytes < 1024) return plural(bytes, "byte");
  const [size, unit] = bytes < 1024 ** 2 ? [bytes / 1024, "KiB"] : [bytes / 1024 ** 2, "MiB"];
  return `${Number(size.toFixed(1))} ${unit}`;
}
