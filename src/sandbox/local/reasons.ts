// Why a path was skipped or left as it is, for the reasons that several modules give or test for.
import { systemCode } from "../../core/errors.ts";

export const keptChanging = "not exact: it kept changing while it was read";
export const notSaved = "holds something that no checkpoint has";
export const notStored = "its content is not on this machine";
export const nameTaken = "its name is taken on this file system";
export const otherWorktree = "another git worktree";
export const unreadableRepository = "not a repository that git can read within the sandbox";
export const excluded = "excluded in the config";

/** The reason for an error that concerns one path alone. Any other, such as a full disk, is thrown again. */
export function whyNotWritten(error: unknown): string {
  const code = systemCode(error);
  if (!code?.startsWith("E") || code === "ENOSPC" || code === "EDQUOT") throw error;
  return `could not be written (${code})`;
}

/** The reason for `.git`, where the commit that it is on could not be put in the user's repository. */
export const headNotCopied = "its HEAD could not be copied";
