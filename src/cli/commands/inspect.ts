import { plural } from "../../core/text/text.ts";
import { listSessionViews } from "../../sessions/history/list.ts";
import { showSession } from "../../sessions/history/read.ts";
import { searchSessions } from "../../sessions/history/search.ts";
import { sessionTrees } from "../../sessions/history/tree.ts";
import { pullRequestsOf } from "../../store/files/pushes.ts";
import { viewPullRequest } from "../../views/pull-request.ts";
import type { Cli } from "../cli.ts";
import { formatUsage, oneLine, paintStatus, printHeading, printNext, printTable } from "../print/layout.ts";
import { answersTo } from "../print/outcome.ts";
import { printPullRequest } from "../print/pull-requests.ts";
import type { Screen } from "../print/screen.ts";
import { printSessionList } from "../print/session-list.ts";
import { TranscriptPrinter } from "../print/transcript.ts";
import { type TreeLine, treeLines } from "../print/tree.ts";

function printNone(out: Screen, all = false): void {
  out.line(all ? "There are no sessions yet." : "There are no sessions here.");
  printNext(out, [
    [`offshoot run "…"`, "start one"],
    ...(all ? [] : [["offshoot list --all", "list those of every repository"] as const]),
  ]);
}

export async function list(cli: Cli, scope: { all?: boolean }): Promise<void> {
  const sessions = await listSessionViews(await cli.open(), scope);
  cli.result(sessions, (out) => (sessions.length === 0 ? printNone(out, scope.all) : printSessionList(out, sessions)));
}

export async function show(cli: Cli, name: string, flags: { at?: string; full?: boolean }): Promise<void> {
  const [runtime, record] = await cli.find(name);
  const conversation = await showSession(runtime, record, flags.at);
  const pullRequests = await pullRequestsOf(runtime.store.db, record.sandboxId);
  cli.result(conversation, (out) => {
    const { session, entries, queued } = conversation;
    const { forkedFrom, status, usage } = session;
    const origin = session.parentId ? "a subagent" : forkedFrom ? `forked at entry ${forkedFrom.seq}` : "";
    printHeading(out, session, origin, status, ...formatUsage(usage));
    for (const pull of pullRequests) printPullRequest(out, viewPullRequest(runtime.caller, pull));
    const transcript = new TranscriptPrinter(out, flags);
    for (const entry of entries) transcript.print(entry);
    for (const { text } of queued) out.line(`\n${out.paint("dim", "queued")} ${oneLine(text)}`);

    const question = status === "waiting" && entries.findLast(({ kind }) => kind === "question");
    if (question || status === "interrupted") out.line();
    if (question) printNext(out, answersTo(session.name, question));
    if (status === "interrupted") printNext(out, [[`offshoot resume ${session.name}`, "continue from here"]]);
  });
}

export async function tree(cli: Cli, name: string | undefined): Promise<void> {
  const trees = await sessionTrees(await cli.open(), name === undefined ? undefined : (await cli.find(name))[1]);
  cli.result(trees, (out) => {
    if (trees.length === 0) return printNone(out);
    const lines = trees.flatMap((root) => treeLines(root));
    const rows = lines.map((line) => treeRow(out, line));
    printTable(out, rows);
    if (lines.some((line) => "attempt" in line))
      out.line(out.paint("dim", "\nTo see or fork what a rewind left, give its id to show or fork as --at."));
  });
}

function treeRow(out: Screen, line: TreeLine): string[] {
  const twig = out.paint("dim", line.twig);
  if ("session" in line) {
    const { name, status, title } = line.session;
    return [twig + out.paint("bold", name), paintStatus(out, status), oneLine(title)];
  }
  const { entryId, fromSeq, toSeq, title, byHand } = line.attempt;
  const count = plural(toSeq - fromSeq + 1, "entry", "entries") + (byHand ? ", with edits by hand" : "");
  return [twig + entryId, out.paint("dim", "rewound"), title ? `${count}: ${oneLine(title)}` : count];
}

export async function search(cli: Cli, words: string[], flags: { all?: boolean; limit: number }): Promise<void> {
  const hits = await searchSessions(await cli.open(), words.join(" "), flags);
  cli.result(hits, (out) => {
    if (hits.length === 0)
      return out.line(`Nothing was found${flags.all ? "." : " here. --all searches every repository."}`);
    const rows = hits.map((hit) => [
      out.paint("bold", hit.sessionName),
      hit.abandoned ? hit.entryId : String(hit.seq),
      oneLine(hit.snippet),
    ]);
    printTable(out, rows, ["SESSION", "ENTRY", "TEXT"]);
    if (hits.length === flags.limit)
      out.line(out.paint("dim", `These are the first ${flags.limit}. --limit shows more.`));
  });
}
