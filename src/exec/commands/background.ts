import { readdir } from "node:fs/promises";
import { isMissing } from "../../core/paths.ts";
import { killAll, terminateAll } from "../processes/signals.ts";
import type { Commands } from "./commands.ts";
import { commandFiles } from "./files.ts";
import { readRecord } from "./recover.ts";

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

async function stopRecorded(recordFile: string): Promise<void> {
  const ids = await readRecord(recordFile);
  if (!ids) return;
  // The leader is the executor's wrapper or the command's, and stays to pass on the last of the output.
  await terminateAll(ids, { sparesLeader: true });
  await killAll(ids);
}
