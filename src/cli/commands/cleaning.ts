import { formatBytes, listSome, plural } from "../../core/text.ts";
import { archiveSession } from "../../sessions/archive.ts";
import { collectGarbage } from "../../sessions/gc.ts";
import { removeSession } from "../../sessions/remove.ts";
import type { Cli } from "../cli.ts";
import { oneLine } from "../print/layout.ts";

const lost = (dropped: readonly string[]) =>
  dropped.length > 0 ? ` Gone with it, and in no checkpoint: ${oneLine(listSome(dropped))}.` : "";

export async function archive(cli: Cli, name: string, flags: { force?: boolean }): Promise<void> {
  const result = await archiveSession(...(await cli.find(name)), flags);
  cli.result(result, (out) => {
    if (!result.freed) return out.line(`${result.name} has no folder of its own to free.`);
    out.line(`Freed the folder of ${result.name}, ${formatBytes(result.bytes)}.${lost(result.dropped)}`);
    out.line("It can still be shown, forked and continued; the folder comes back when it is needed.");
  });
}

export async function gc(cli: Cli, flags: { olderThan?: number }): Promise<void> {
  const result = await collectGarbage(await cli.open(), { olderThanDays: flags.olderThan });
  cli.result(result, (out) => {
    const { folders, kept, checkpoints, blobs, pins, bytes } = result;
    for (const folder of folders)
      out.line(`Freed the folder of ${folder.name}, ${formatBytes(folder.bytes)}.${lost(folder.dropped)}`);
    for (const { name, reason } of kept)
      out.line(out.paint("yellow", `Kept the folder of ${name}. ${oneLine(reason)}`));
    const counts = Object.entries({ folder: folders.length, checkpoint: checkpoints, blob: blobs, pin: pins });
    const parts = counts.flatMap(([noun, count]) => (count > 0 ? [plural(count, noun)] : []));
    out.line(
      parts.length > 0 || bytes > 0
        ? `Freed ${formatBytes(bytes)} in all: ${parts.join(", ") || "leftovers"}.`
        : "There was nothing to free.",
    );
  });
}

export async function remove(cli: Cli, name: string, flags: { force?: boolean }): Promise<void> {
  const result = await removeSession(...(await cli.find(name)), flags);
  cli.result(result, (out) => out.line(`Removed ${result.name}.${lost(result.dropped)}`));
}
