import { FileDiff } from "lucide-react";
import type { Entry } from "offshoot/client";
import { plural } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import css from "./message.module.css";

interface ChangedFilesProps {
  entry: Entry;
  /** The changes are those from this entry up to `entry`. By default, only its own. */
  since?: Entry;
  paths: readonly string[];
}

export function ChangedFiles({ entry, since, paths }: ChangedFilesProps) {
  const { open } = useActions();
  if (paths.length === 0) return null;
  return (
    <button
      type="button"
      className={css.chip}
      title={paths.slice(0, 20).join("\n")}
      onClick={() => open({ kind: "changes", entry, since })}
    >
      <FileDiff size={12} />
      {plural(paths.length, "file")}
      <span className={since ? undefined : "visually-hidden"}> changed</span>
    </button>
  );
}
