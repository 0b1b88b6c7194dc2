import { createInterface } from "node:readline/promises";
import { badInput, notFound } from "../../core/errors.ts";
import { formatBytes, plural } from "../../core/text/text.ts";
import { lastEntry } from "../../store/conversation/threads.ts";
import { type FoundTranscript, findTranscripts } from "../../transcripts/discover.ts";
import { type ExportOptions, exportSession, markdownOf } from "../../transcripts/export.ts";
import { importSession } from "../../transcripts/import.ts";
import type { ImportOptions } from "../../transcripts/import-setup.ts";
import { viewSession } from "../../views/session.ts";
import type { Cli } from "../cli.ts";
import { formatAge, oneLine, printHeading, printNext, printTable } from "../print/layout.ts";
import { outcomes } from "../print/outcome.ts";
import type { Screen } from "../print/screen.ts";

const offered = 20;
const noneFound = "No transcript of pi, Claude Code, Codex or OpenCode was found for this folder.";

export async function importFile(cli: Cli, given: string | undefined, flags: ImportOptions & { list?: boolean }) {
  if (flags.list) return list(cli);
  const file = given ?? (await pick(cli));
  if (file === undefined) return;
  const runtime = await cli.open();
  const { session, from, isNew } = await importSession(runtime, file, flags);
  const view = await viewSession(runtime, session);
  const count = (await lastEntry(runtime.store.db, session.threadId))?.seq ?? 0;
  cli.result(view, (out) => {
    printHeading(out, view, plural(count, "entry", "entries"));
    if (isNew) out.line(`Imported from ${from}${view.title ? `: ${oneLine(view.title)}` : "."}`);
    printNext(out, [
      [`offshoot show ${view.name}`, "read it"],
      [`offshoot run --session ${view.name} "…"`, "continue it"],
    ]);
  });
}

async function list(cli: Cli): Promise<void> {
  const found = await findTranscripts(cli.options);
  cli.result(found, (out) => {
    if (found.length === 0) out.line(noneFound);
    for (const { path, from, title, updatedAt, bytes } of found) {
      const facts = [from, formatAge(updatedAt), formatBytes(bytes)].join(" · ");
      out.line(`${out.paint("bold", oneLine(title) || "(no prompt)")}  ${out.paint("dim", facts)}\n  ${oneLine(path)}`);
    }
  });
}

/** Undefined if the person chooses none. */
async function pick(cli: Cli): Promise<string | undefined> {
  const found = await findTranscripts(cli.options);
  const [newest] = found;
  if (!newest) throw notFound(noneFound, "Name a file: offshoot import FILE.");
  if (!cli.canAsk) {
    const message = `Say which to import. This folder has ${plural(found.length, "transcript")}; the newest is ${newest.path}.`;
    const hint = "List them with 'offshoot import --list', or pick one on a terminal.";
    throw badInput(message, hint);
  }
  const shown = found.slice(0, offered);
  printChoices(cli.err, shown);
  if (found.length > offered) cli.err.line(`'offshoot import --list' has ${found.length - offered} older ones.`);

  const questions = createInterface({ input: process.stdin, output: process.stderr });
  questions.setPrompt(`Import which (1 to ${shown.length}, or Enter for 1)? `);
  questions.prompt();
  for await (const answer of questions) {
    const chosen = shown[Number(answer.trim() || 1) - 1];
    if (chosen) {
      questions.close();
      return chosen.path;
    }
    questions.prompt();
  }
  cli.err.line();
  process.exitCode = outcomes.stopped.exitCode;
  return undefined;
}

function printChoices(screen: Screen, found: readonly FoundTranscript[]): void {
  const rows = found.map(({ from, updatedAt, title }, index) => [
    screen.paint("bold", String(index + 1)),
    from,
    formatAge(updatedAt),
    oneLine(title),
  ]);
  printTable(screen, rows, ["", "FROM", "USED", "FIRST PROMPT"]);
}

export async function exportFile(cli: Cli, name: string, flags: ExportOptions & { output?: string }) {
  const [runtime, session] = await cli.find(name);
  const { format, keepSecrets, output = format === "markdown" ? "-" : `${session.name}.offshoot` } = flags;
  if (output !== "-") {
    const exported = await exportSession(runtime, session, output, { format, keepSecrets });
    return cli.result(exported, (out) => {
      out.line(`Exported ${session.name} to ${oneLine(output)}, ${formatBytes(exported.bytes)}.`);
      if (exported.format === "offshoot") printNext(out, [["offshoot import FILE", "restore it, in any clone"]]);
    });
  }
  if (format !== "markdown")
    throw badInput("Only Markdown can go to stdout.", "Name a file, or add --format markdown.");
  const { text, warn } = await markdownOf(runtime, session, { keepSecrets });
  let markdown = "";
  for await (const piece of text) {
    if (cli.json) markdown += piece;
    else cli.out.write(piece);
  }
  cli.result({ markdown, warnings: warn() }, () => {});
}
