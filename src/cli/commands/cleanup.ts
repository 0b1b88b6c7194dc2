import { collectGarbage } from "../../admin/gc.ts";
import { formatBytes, listSome, plural } from "../../core/text/text.ts";
import { archiveSession } from "../../sessions/lifecycle/archive.ts";
import type { Cli } from "../cli.ts";
import { formatAge, oneLine } from "../print/layout.ts";

const lost = (dropped: readonly string[], gone = "Gone") =>
  dropped.length > 0 ? ` ${gone} with it, and in no checkpoint: ${oneLine(listSome(dropped))}.` : "";

export async function archive(cli: Cli, name: string, flags: { force?: boolean }): Promise<void> {
  await cli.open({ freesSpace: true });
  const result = await archiveSession(...(await cli.find(name)), flags);
  cli.result(result, (out) => {
    if (!result.freed) return out.line(`${result.name} has no folder of its own to free.`);
    out.line(`Freed the folder of ${result.name}, ${formatBytes(result.bytes)}.${lost(result.dropped)}`);
    out.line("It can still be shown, forked and continued; the folder comes back when it is needed.");
  });
}

export async function gc(cli: Cli, { olderThan, dryRun }: { olderThan?: number; dryRun?: boolean }): Promise<void> {
  const openWithRoom = () => cli.open({ freesSpace: true });
  // A dry run leaves even the reserve alone, unless the store cannot be opened without its room.
  const runtime = await (dryRun ? cli.open().catch(openWithRoom) : openWithRoom());
  const result = await collectGarbage(runtime, { olderThanDays: olderThan, dryRun });
  cli.result(result, (out) => {
    const { folders, kept, erased, checkpoints, blobs, pins, bytes } = result;
    const words = dryRun
      ? { freed: "Would free", kept: "Would keep", gone: "Would go", nothing: "There is nothing to free." }
      : { freed: "Freed", kept: "Kept", gone: "Gone", nothing: "There was nothing to free." };
    for (const { kind, name, id, removedAt } of erased) {
      const what = kind === "task" ? `task ${name}` : `${name} (${id})`;
      out.line(`${dryRun ? "Would erase" : "Erased"} ${what}, which was removed ${formatAge(removedAt)}.`);
    }
    for (const { name, bytes, dropped } of folders)
      out.line(`${words.freed} the folder of ${name}, ${formatBytes(bytes)}.${lost(dropped, words.gone)}`);
    for (const { name, reason } of kept)
      out.line(out.paint("yellow", `${words.kept} the folder of ${name}. ${oneLine(reason)}`));
    const counts = Object.entries({ folder: folders.length, checkpoint: checkpoints, blob: blobs, pin: pins });
    const parts = counts.flatMap(([noun, count]) => (count > 0 ? [plural(count, noun)] : []));
    if (parts.length > 0 || bytes > 0)
      out.line(`${words.freed} ${formatBytes(bytes)} in all: ${parts.join(", ") || "leftovers"}.`);
    else if (erased.length === 0) out.line(words.nothing);
  });
}
