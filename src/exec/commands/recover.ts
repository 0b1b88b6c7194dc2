// Ends commands by what they recorded in the output folder, so it works whichever process started them.
import { type FileHandle, open, readdir, readFile, rm } from "node:fs/promises";
import { systemCode } from "../../core/errors.ts";
import { isMissing } from "../../core/paths.ts";
import { formatBytes } from "../../core/text/text.ts";
import { argumentsOf, killAll, type ProcessIds, terminateAll } from "../processes/signals.ts";
import type { Commands } from "./commands.ts";
import { commandFiles } from "./files.ts";
import { maxLogBytes, rawEndBytes, type ShownOutput, showEnd, showOutput } from "./output.ts";

/**
 * Ends what is left of a command whose holder has died, and then gives what it had printed; undefined if it has no log.
 * Its watcher has usually been quicker, but may have been killed too.
 */
export async function recoverCommand(outputFolder: string, id: string): Promise<ShownOutput | undefined> {
  const files = commandFiles(outputFolder, id);
  const ids = await readRecord(files.record);
  if (ids) await killAll(ids);
  await Promise.all([rm(files.record, { force: true }), rm(files.stop, { force: true })]);

  await using log = await openIfThere(files.log);
  if (!log) return undefined;
  const { size } = await log.stat();
  const head = await readRange(log, 0, Math.min(size, rawEndBytes));
  const tail = await readRange(log, Math.max(head.length, size - rawEndBytes), size);
  const { output, cut } = showOutput(id, { head, tail, totalBytes: size, loggedBytes: size });
  const lost = size >= maxLogBytes ? `\n[What it printed after the first ${formatBytes(size)} was not kept.]` : "";
  return { output: output + lost, cut };
}

/** The latest output of a command that may still be running. */
export async function endOfLog(outputFolder: string, id: string): Promise<string> {
  await using log = await openIfThere(commandFiles(outputFolder, id).log);
  if (!log) return "";
  const { size } = await log.stat();
  return showEnd(await readRange(log, Math.max(0, size - rawEndBytes), size));
}

const openIfThere = (file: string) =>
  open(file).catch((error: unknown) => {
    if (systemCode(error) === "ENOENT") return undefined;
    throw error;
  });

/** The processes that a command's record names. */
async function readRecord(file: string): Promise<ProcessIds | undefined> {
  // A record that is missing or torn belongs to a command that has ended, or was never handed over.
  const [, leader, mark] = /^(\d+) (\S+)\n$/.exec(await readFile(file, "utf8").catch(() => "")) ?? [];
  if (!leader || !mark) return undefined;
  // Ids are reused, so the group is taken for the command's only while its leader still shows the mark.
  const isOurs = (await argumentsOf(Number(leader))).includes(mark);
  return { leader: isOurs ? Number(leader) : undefined, mark };
}

async function readRange(file: FileHandle, start: number, end: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(end - start), 0, end - start, start);
  return buffer.subarray(0, bytesRead);
}

interface SandboxCommands {
  readonly runtime: { readonly commands: Commands };
  readonly record: { readonly id: string };
  readonly outputFolder: string;
}

/**
 * Ends a sandbox's background commands, whichever Offshoot process on this machine started them. Once it resolves, none
 * of them writes any more.
 */
export async function stopBackgroundCommands({ runtime, record, outputFolder }: SandboxCommands): Promise<void> {
  await runtime.commands.endBackground(record.id);
  const names = await readdir(outputFolder).catch((error: unknown) => {
    if (isMissing(error)) return [];
    throw error;
  });
  // Only a background command has a stop file. The process that started it sees it end, and removes its files.
  const ids = names.flatMap((name) => /^([A-Za-z0-9]+)\.stop$/.exec(name)?.[1] ?? []);
  await Promise.all(ids.map((id) => stopRecorded(commandFiles(outputFolder, id).record)));
}

export async function stopRecorded(recordFile: string): Promise<void> {
  const ids = await readRecord(recordFile);
  if (!ids) return;
  // The leader is the executor's wrapper or the command's, and stays to pass on the last of the output.
  await terminateAll(ids, { sparesLeader: true });
  await killAll(ids);
}
