import { withCaller } from "../../core/caller.ts";
import { listSome, plural, printable } from "../../core/text/text.ts";
import { describeLeftOut } from "../../sandbox/merging/left-out.ts";
import { commitSession } from "../../sessions/work/commit.ts";
import { type Diff, diffSession } from "../../sessions/work/diff.ts";
import { mergeSession, nothingToMerge } from "../../sessions/work/merge.ts";
import { draftMessage } from "../../sessions/work/messages/draft.ts";
import { type ResolveOptions, resolveConflicts } from "../../sessions/work/resolve.ts";
import { type SyncOptions, syncSession } from "../../sessions/work/sync.ts";
import type { Cli } from "../cli.ts";
import { type CommitFlags, commitAsEdited } from "../edit-commit.ts";
import { oneLine, printNext, printPaths, printTable } from "../print/layout.ts";
import type { Screen, Style } from "../print/screen.ts";

type DiffFlags = { readonly at?: string; readonly stat?: boolean };

const short = (commit: string) => commit.slice(0, 10);

export async function diff(cli: Cli, name: string, otherName: string | undefined, flags: DiffFlags): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const other = otherName === undefined ? undefined : (await cli.find(otherName))[1];
  const result = await diffSession(runtime, session, { other, at: flags.at });
  cli.result(result, (out) => {
    // The remark goes to stderr, so that an empty diff is an empty patch.
    if (result.files.length === 0)
      cli.err.line(other ? "Their files are the same." : `${session.name} has no unmerged changes.`);
    else if (flags.stat) printStat(out, result);
    else printPatch(out, result.patch);
  });
  if (result.conflicts.length > 0) cli.notice(`Conflicts are not settled in ${listSome(result.conflicts)}.`);
  for (const warning of describeLeftOut(result.leftOut)) cli.notice(warning);
}

function printStat(out: Screen, { files }: Diff): void {
  const counts = (added: number, deleted: number) => [out.paint("green", `+${added}`), out.paint("red", `-${deleted}`)];
  const rows = files.map(({ path, status, additions, deletions }) => [
    status,
    ...(additions === null || deletions === null ? ["binary", ""] : counts(additions, deletions)),
    oneLine(path),
  ]);
  printTable(out, rows);
  const sum = (key: "additions" | "deletions") => files.reduce((total, file) => total + (file[key] ?? 0), 0);
  out.line(`${plural(files.length, "file")}, ${counts(sum("additions"), sum("deletions")).join(" ")}`);
}

const lineStyles: Readonly<Record<string, Style>> = { "+": "green", "-": "red", "@": "cyan" };

export function printPatch(out: Screen, patch: string): void {
  let inHeader = false;
  const lines = patch
    .replace(/\n$/, "")
    .split("\n")
    .map((line) => {
      inHeader = line.startsWith("diff ") || (inHeader && !line.startsWith("@@"));
      const style = inHeader ? "bold" : lineStyles[line.charAt(0)];
      // A carriage return at the end of a line is harmless, and the patch would not apply without it.
      return (style ? out.paint(style, printable(line)) : printable(line)) + (line.endsWith("\r") ? "\r" : "");
    });
  out.line(lines.join("\n"));
}

export async function commit(cli: Cli, name: string, flags: CommitFlags): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const result = await commitAsEdited(cli, flags, {
    kind: "commit",
    draft: (options) => draftMessage(runtime, session, options),
    commit: (options) => commitSession(runtime, session, options),
  });
  cli.result(result, (out) => {
    const { files, branch } = result;
    if (files.length === 0) return out.line(`Nothing to commit: ${branch} is at ${short(result.commit)}.`);
    out.line(`Committed ${plural(files.length, "file")} to ${branch}, as ${short(result.commit)}:`);
    printPaths(out, files);
    printNext(out, [[`offshoot pr ${name}`, "push it, and open a pull request"]]);
  });
  for (const warning of result.warnings) cli.notice(warning);
}

export async function merge(cli: Cli, name: string, flags: CommitFlags): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const result = await commitAsEdited(cli, flags, {
    kind: "merge",
    draft: (options) => draftMessage(runtime, session, options),
    commit: (options) => mergeSession(runtime, session, options),
  });
  cli.result(result, (out) => {
    const { commit, files } = result;
    const into = oneLine(result.into);
    if (files.length === 0) return out.line(nothingToMerge({ ...result, into }, `the work of ${session.name}`));
    const done = commit
      ? `Merged ${session.name} into ${into}, as ${short(commit)}`
      : `Staged the work of ${session.name} on ${into}`;
    out.line(`${out.paint("green", done)}, with ${plural(files.length, "file")}:`);
    printPaths(out, files);
  });
  for (const warning of result.warnings) cli.notice(warning);
}

export async function sync(cli: Cli, name: string, flags: SyncOptions): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const result = await syncSession(withCaller(runtime, { lendTerminal: cli.lendTerminal }), session, flags);
  cli.result(result, (out) => {
    const { files, conflicts } = result;
    const from = oneLine(result.from);
    if (files.length + conflicts.length === 0) return out.line(`${session.name} already has all that is on ${from}.`);
    out.line(`Merged ${from} into ${session.name}, with ${plural(files.length, "file")}:`);
    printPaths(out, files);
    printConflicts(out, session.name, conflicts);
  });
}

export async function resolve(
  cli: Cli,
  name: string,
  paths: string[],
  { take }: Pick<ResolveOptions, "take">,
): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const result = await resolveConflicts(runtime, session, { paths, take });
  cli.result(result, (out) => {
    out.line(`Took the ${take}'s side in ${plural(result.resolved.length, "file")}:`);
    printPaths(out, result.resolved);
    printConflicts(out, session.name, result.conflicts);
  });
}

function printConflicts(out: Screen, name: string, conflicts: readonly string[]): void {
  if (conflicts.length === 0) return;
  out.line(out.paint("yellow", `Conflicts are left in ${plural(conflicts.length, "file")}:`));
  printPaths(out, conflicts);
  printNext(out, [
    [`offshoot run --session ${name} "resolve the conflicts"`, "let the agent settle them"],
    [`offshoot resolve ${name} PATH --take session|base`, "or take one side"],
    [`offshoot path ${name}`, "or edit them yourself"],
  ]);
}
