import { FileDiff } from "lucide-react";
import type { DiffQuery, Entry } from "offshoot/client";
import { useId } from "react";
import { client } from "../api/client.ts";
import { DiffView } from "../changes/diff-view.tsx";
import { useDiff } from "../changes/use-diff.ts";
import { Dialog, EmptyState, Pending } from "../ui/index.ts";
import type { FileChanges } from "./messages.ts";
import css from "./session.module.css";

interface ChangesDialogProps {
  sessionId: string;
  entry: Entry;
  since?: Entry;
  changes: FileChanges;
  onClose: () => void;
}

export function ChangesDialog({ sessionId, entry, since, changes, onClose }: ChangesDialogProps) {
  const hasDiff = changes.changed.length > 0;
  const title = since ? "What this run changed" : `What #${entry.seq} changed`;
  return (
    <Dialog wide={hasDiff && "full"} title={title} onClose={onClose}>
      {hasDiff && (
        <DiffPreview
          sessionId={sessionId}
          range={since ? { since: since.id, at: entry.id } : { entry: entry.id }}
          changed={since ? [] : changes.changed}
        />
      )}
      <LocalPaths paths={changes.changed_local} />
    </Dialog>
  );
}

/** Local paths are only named, since a local file may hold secrets. */
export function LocalPaths({ paths }: { paths: readonly string[] }) {
  if (paths.length === 0) return null;
  return (
    <p className={css.paths}>
      Local paths, which git ignores and no merge takes: <code>{listed(paths)}</code>
    </p>
  );
}

interface DiffPreviewProps {
  sessionId: string;
  range: DiffQuery;
  /** The work paths that changed. Those that no diff shows, such as empty folders, are named below it. */
  changed?: readonly string[];
  /** Leaves out the range's other files, such as the user's own edits, which a rewind keeps. */
  onlyChanged?: boolean;
  /** The diff is fetched again whenever this changes. */
  version?: unknown;
}

export function DiffPreview({ sessionId, range, changed = [], onlyChanged, version }: DiffPreviewProps) {
  const diff = useDiff(`${sessionId} ${JSON.stringify(range)} ${useId()}`, version, () =>
    client.sessions.diff(sessionId, range),
  );
  const read = (path: string) => client.sessions.file(sessionId, { path, at: range.entry ?? range.at });
  const empty = (
    <EmptyState icon={FileDiff} title="Nothing to show">
      The changes cancel out, or are to paths that git leaves out.
    </EmptyState>
  );
  const shown = new Set(diff.data?.files.map(({ path }) => path));
  const others = diff.data && !range.live ? changed.filter((path) => !shown.has(path)) : [];
  return (
    <>
      <div className={css.preview}>
        {diff.data ? (
          <DiffView patch={diff.data.patch} only={onlyChanged ? changed : undefined} read={read} empty={empty} />
        ) : (
          <Pending query={diff} />
        )}
      </div>
      {others.length > 0 && <p className={css.paths}>Not shown, since git leaves them out: {listed(others)}</p>}
    </>
  );
}

export const listed = (paths: readonly string[]) =>
  paths.slice(0, 100).join(", ") + (paths.length > 100 ? ` and ${paths.length - 100} more` : "");
