import { FileDiff } from "lucide-react";
import type { Entry } from "offshoot/client";
import { plural } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import css from "./message.module.css";
import type { FileChanges } from "./messages.ts";
import { useFileCount } from "./use-file-count.ts";

interface ChangedFilesProps {
  entry: Entry;
  /** The changes are those from this entry up to `entry`. By default, only its own. */
  since?: Entry;
  changes: FileChanges;
}

export function ChangedFiles({ entry, since, changes }: ChangedFilesProps) {
  const { open, sessionId } = useActions();
  const { changed, changed_local: local } = changes;
  const count = useFileCount(sessionId, changed, entry, since);
  if (changed.length === 0 && local.length === 0) return null;
  // No diff shows a local path, so its name says more than a count would.
  const label = [
    changed.length > 0 && plural(count, "file"),
    local.length === 1 ? local[0] : local.length > 1 && plural(local.length, "local path"),
  ];
  return (
    <button
      type="button"
      className={css.chip}
      title={[...changed.slice(0, 20), ...local.slice(0, 20).map((path) => `${path} (local)`)].join("\n")}
      onClick={() => open({ kind: "changes", entry, since, changes })}
    >
      <FileDiff size={12} />
      <span className="truncate">{label.filter(Boolean).join(", ")}</span>
      <span className={since ? undefined : "visually-hidden"}> changed</span>
    </button>
  );
}
