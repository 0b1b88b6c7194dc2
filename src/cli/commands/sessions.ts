import { OffshootError } from "../../core/errors.ts";
import { countChanges, hasChanges } from "../../core/file-changes.ts";
import { listSome, printable } from "../../core/text.ts";
import { execInSession, folderOf } from "../../sessions/folder.ts";
import { labelEntry, renameSession } from "../../sessions/naming.ts";
import { rewindSession } from "../../sessions/rewind.ts";
import type { Cli } from "../cli.ts";
import { oneLine, printNext, printPaths } from "../print/layout.ts";
import { printHandedBack } from "../print/outcome.ts";

export async function rewind(
  cli: Cli,
  name: string,
  flags: { to?: string; before?: string; undo?: boolean; dryRun?: boolean; force?: boolean },
) {
  const { to, before, undo, dryRun, force } = flags;
  const destination = to !== undefined ? { at: to } : before !== undefined ? { before } : undo && "undo";
  if (!destination)
    throw new OffshootError(
      "bad_input",
      "Say where to rewind to.",
      `Give --to REF, --before REF or --undo. 'offshoot show ${oneLine(name)}' lists the entries.`,
    );
  const [runtime, session] = await cli.find(name);
  const result = await rewindSession(runtime, session, destination, { dryRun, force });
  if (cli.json) for (const warning of result.warnings) cli.notice(warning);
  cli.result(result, (out) => {
    const { changed, changedLocal, seq, selectedText } = result;
    const verb = dryRun ? `Would ${undo ? "return" : "rewind"}` : undo ? "Returned" : "Rewound";
    const files = hasChanges(result)
      ? `, and ${dryRun ? "change" : "changed"} ${countChanges(result)}:`
      : ", with no change to its files.";
    out.line(`${verb} ${out.paint("bold", session.name)} to ${seq > 0 ? `entry ${seq}` : "its start"}${files}`);
    printPaths(out, changed, dryRun ? Infinity : undefined);
    if (changedLocal.length > 0)
      out.line(out.paint("dim", `  local: ${oneLine(listSome(changedLocal, dryRun ? Infinity : 30))}`));
    for (const warning of result.warnings) out.line(out.paint("yellow", printable(warning)));
    printHandedBack(out, "The prompt that came next", selectedText);
    if (!dryRun) printNext(out, [[`offshoot rewind ${session.name} --undo`, "return to how it just was"]]);
  });
}

export async function path(cli: Cli, name: string): Promise<void> {
  const folder = await folderOf(...(await cli.find(name)));
  cli.result({ path: folder }, (out) => out.line(folder));
}

export async function exec(cli: Cli, name: string, command: string[]): Promise<void> {
  const exitCode = await execInSession(...(await cli.find(name)), command, {
    stdout: cli.json ? 2 : 1,
    onStart(kill) {
      // A terminal sends Ctrl-C to the command by itself. We only outlast it, to pass on how it ended.
      process.on("SIGINT", () => process.stdin.isTTY || kill("SIGINT"));
      for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => kill(signal));
    },
  });
  process.exitCode = exitCode;
  cli.result({ exitCode }, () => {});
}

export async function label(cli: Cli, name: string, ref: string, text: string): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const entry = await labelEntry(runtime, session, ref, text);
  cli.result(entry, (out) => out.line(`Entry ${entry.seq} of ${session.name} is now also '${oneLine(text)}'.`));
}

export async function rename(cli: Cli, name: string, newName: string): Promise<void> {
  const [runtime, session] = await cli.find(name);
  const renamed = await renameSession(runtime, session, newName);
  cli.result(renamed, (out) =>
    out.line(`Renamed ${session.name} to ${renamed.name}${renamed.branch ? `, on ${renamed.branch}` : ""}.`),
  );
}
