// A checkout's `info/exclude` and `info/attributes`. Each starts with a block of ours, and the rest is the agent's.
import { join } from "node:path";
import type { BytePath } from "../../../core/files.ts";
import { readIfThere, readInside } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";
import { ensureFile } from "../ensure-file.ts";

type RulesFile = "info/exclude" | "info/attributes";

const blockStart = "# Offshoot rewrites this block. Add rules below it.\n";
const blockEnd = "# End of Offshoot's block.\n";

/** Claude Code creates its worktrees here. A worktree elsewhere is excluded only after the command that created it. */
const agentWorktrees = "/.claude/worktrees/*/\n";

/** Gives the checkout the user's rules, and makes the agent's `git add -A` leave out the paths that we leave out. */
export function shareRules(checkout: Checkout, leftOut: readonly BytePath[]): void {
  const source = checkout.record.repository.gitDir;
  if (checkout.here || !source) return;
  const write = (file: RulesFile, ours = "") => {
    const block = withNewline(readIfThere(join(source, file))) + ours;
    ensureFile(checkout.gitDir, file, blockStart + block + blockEnd + ownRules(checkout, file));
  };
  write("info/exclude", agentWorktrees + excludeRulesFor(leftOut));
  write("info/attributes");
}

/** Writes a file with only the agent's own ignore rules, if it has any, and returns its path. */
export function ownExcludesFile(checkout: Checkout): string | undefined {
  const rules = ownRules(checkout, "info/exclude");
  if (!rules.trim()) return undefined;
  ensureFile(checkout.stateFolder, "own-excludes", rules);
  return join(checkout.stateFolder, "own-excludes");
}

function ownRules({ gitDir }: Checkout, file: RulesFile): string {
  const text = readInside(gitDir, file);
  const [start, end] = [text.indexOf(blockStart), text.lastIndexOf(blockEnd)];
  return start >= 0 && end > start ? text.slice(0, start) + text.slice(end + blockEnd.length) : text;
}

export function excludeRulesFor(paths: readonly BytePath[]): string {
  const rules = [...new Set(paths)]
    .sort()
    .map((path) => `/${path.replace(/[\\*?[ ]/g, "\\$&").replaceAll("\n", "?")}\n`);
  return Buffer.from(rules.join(""), "latin1").toString();
}

export const withNewline = (text = ""): string => (text === "" || text.endsWith("\n") ? text : `${text}\n`);
