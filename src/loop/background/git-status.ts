import { type BytePath, isLeaf, ownBranch, toText } from "../../core/files.ts";
import { clip, plural, printable } from "../../core/text/text.ts";
import { type Files, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { Git } from "../../sandbox/git/git.ts";

const maxStatusLines = 40;
const maxLineChars = 200;
const recentCommits = 5;

/** A checkout's branch, changes and latest commits, for a model. Empty if git fails, which the run's own steps report. */
export async function gitStatusOf(sandbox: Sandbox, checkout: Checkout): Promise<string> {
  const { dir, repository } = checkout.record;
  if (!repository.gitDir) return "The folder is not a git repository.";
  try {
    const files = filesOf(await loadCheckpoint(sandbox), checkout);
    const { head, operation, merging } = files.state;
    const log = ["log", `-${recentCommits}`, "--no-show-signature", "--format=%h %s", head ?? "", "--"];
    const [branch, changes, commits] = await Promise.all([
      branchOf(checkout, files),
      changesIn(sandbox, checkout, files),
      head ? checkout.user.text(log) : "",
    ]);
    const lines = [
      `Git's status${dir && ` in ${dir}`} at this point of the conversation, which is not kept up to date:`,
      branch,
      ...(operation || merging ? [`A ${operation ?? "merge"} is in progress.`] : []),
      ...changes.slice(0, maxStatusLines),
      ...(changes.length > maxStatusLines ? [`… and ${plural(changes.length - maxStatusLines, "more path")}`] : []),
      ...(commits ? ["Latest commits:", ...commits.split("\n")] : ["There is no commit yet."]),
    ];
    return lines.map((line) => clip(printable(line).replaceAll("\n", "\\n"), maxLineChars)).join("\n");
  } catch {
    return "";
  }
}

/** The session's own branch goes unnamed, since a fork has this message and another branch. */
async function branchOf({ record, here, refs }: Checkout, { state }: Files): Promise<string> {
  // In the user's folder a checkpoint calls any branch the session's own.
  const ref = here ? await refs.maybe(["symbolic-ref", "--quiet", "HEAD"]) : state.ref;
  if (!ref) return "HEAD is detached.";
  if (ref !== ownBranch) return `On the branch ${ref.replace(/^refs\/heads\//, "")}.`;
  return `On this session's own branch${record.baseBranch ? `, which started from ${record.baseBranch}` : ""}.`;
}

/** As `git status --short` has them. */
async function changesIn(sandbox: Sandbox, checkout: Checkout, { state, tree }: Files): Promise<string[]> {
  const clean = ["Nothing is uncommitted."];
  const fromBase = changesFromBase(tree);
  const isAtBase = !checkout.here && state.head === state.base;
  if (isAtBase && fromBase.length === 0) return clean;
  // A fork that only talks has no folder, and this is no reason to write one.
  if (!sandbox.hasFolder) return isAtBase ? fromBase : ["Run git status to see what is uncommitted."];
  const { folder, here, runtime } = checkout;
  const git = (here ? Git.in(folder, runtime.caller.env) : checkout.workTree(folder)).with({
    env: { GIT_OPTIONAL_LOCKS: "0" },
  });
  const options = ["-z", "--no-renames", "--ignore-submodules"];
  const status = await git.fields(["status", "--porcelain", "--untracked-files=normal", ...options]);
  const staged = here ? undefined : ["diff-index", "--cached", "--name-status", ...options, state.head ?? "", "--"];
  const lines = staged ? withStaged(status, await git.fields(staged)) : status;
  return lines.length > 0 ? lines.map(toText) : clean;
}

/** It does not tell what is staged. */
function changesFromBase({ overlay, base }: Files["tree"]): string[] {
  return [...overlay].flatMap(([path, node]) => {
    const wasThere = isLeaf(base.nodes.get(path));
    if (isLeaf(node)) return node.pristine ? [] : `${wasThere ? " M" : "??"} ${toText(path)}`;
    return wasThere ? ` D ${toText(path)}` : [];
  });
}

/** Our git runs with the user's config and so with their HEAD. The first column must compare with the session's. */
function withStaged(status: readonly string[], staged: readonly string[]): string[] {
  const codes = new Map<BytePath, string>();
  const untracked = status.filter((line) => line.startsWith("??"));
  for (const line of status) {
    const code = line.slice(0, 2);
    if (code !== "??") codes.set(line.slice(3), /U|AA|DD/.test(code) ? code : ` ${code[1]}`);
  }
  for (let index = 0; index < staged.length; index += 2) {
    const [letter, path = ""] = [staged[index], staged[index + 1]];
    if (letter !== "U") codes.set(path, `${letter}${codes.get(path)?.[1] ?? " "}`);
  }
  return [...[...codes].flatMap(([path, code]) => (code.trim() ? `${code} ${path}` : [])), ...untracked];
}
