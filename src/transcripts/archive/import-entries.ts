import type { Attachment } from "../../core/entries.ts";
import { blobsOf } from "../../core/entries.ts";
import { newId } from "../../core/ids.ts";
import type { Source } from "../../formats/source.ts";
import type { Placed, StagedImport } from "../stage.ts";
import type { Blobs } from "./import-checkpoints.ts";
import { entrySchema } from "./layout.ts";
import { parseOrRefuse, refusal } from "./refusal.ts";

/** Returns each staged entry by its id in the export. Entries get new ids, so none can collide with a stored one. */
export async function stageEntries(
  stage: StagedImport,
  source: Source,
  { checkpoints, blobs }: { checkpoints: ReadonlyMap<string, string>; blobs: Blobs },
): Promise<Map<string, Placed>> {
  const placed = new Map<string, Placed>();
  const runs = new Map<string, string>();
  for (const [record, { line, start, end }] of source.records()) {
    const where = `${source.name}, line ${line}`;
    const { id, parent, checkpoint, runId, ...rest } = parseOrRefuse(entrySchema, record, where);
    const matchesBlob = ({ blob, bytes, mediaType }: Attachment) =>
      blobs.get(blob)?.size === bytes && blobs.get(blob)?.mediaType === mediaType;
    const problem =
      (placed.has(id) && "an earlier entry has the same id") ||
      (parent !== null && !placed.has(parent) && "its parent is not among the entries before it") ||
      (checkpoint !== null && !checkpoints.has(checkpoint) && "its checkpoint is not in the export") ||
      (blobsOf(rest).some((hash) => !blobs.has(hash)) && "what it has attached is not in the export") ||
      ("attachments" in rest &&
        rest.attachments?.some((each) => !matchesBlob(each)) &&
        "an attachment is not what it says");
    if (problem) throw refusal(where, problem);

    if (runId !== null && !runs.has(runId)) runs.set(runId, newId());
    const head = {
      id: newId(),
      runId: runs.get(runId ?? "") ?? null,
      checkpointId: checkpoints.get(checkpoint ?? "") ?? null,
    };
    placed.set(id, await stage.addEntry({ ...rest, ...head, changedLocal: [] }, placed.get(parent ?? ""), end - start));
  }
  return placed;
}
