import { execInSession, folderOf } from "../../sessions/files/folder.ts";
import { labelEntry, renameSession } from "../../sessions/lifecycle/naming.ts";
import type { Cli } from "../cli.ts";
import { oneLine } from "../print/layout.ts";
import { passSignalsOn } from "../signals.ts";

export async function path(cli: Cli, name: string): Promise<void> {
  const folder = await folderOf(...(await cli.find(name)));
  cli.result({ path: folder }, (out) => out.line(folder));
}

export async function exec(cli: Cli, name: string, command: string[]): Promise<void> {
  const exitCode = await execInSession(...(await cli.find(name)), command, {
    stdout: cli.json ? 2 : 1,
    onStart: passSignalsOn,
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
