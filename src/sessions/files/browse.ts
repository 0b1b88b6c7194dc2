// Reads a session's files from a checkpoint. This needs no folder, and no link can lead out of the checkpoint.
import { notFound } from "../../core/errors.ts";
import { isLeaf, toBytePath } from "../../core/files.ts";
import { clip } from "../../core/text/text.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import { localContentOf, readFollowingLinks } from "../../sandbox/checkpoints/contents.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { EntryRef } from "../find.ts";
import { snapshotOf } from "../work/diff.ts";

async function checkoutsAt(runtime: SandboxRuntime, session: SessionRecord, at: EntryRef | undefined) {
  const { sandbox, checkpoint } = await snapshotOf(runtime, session, at);
  return sandbox.checkouts.map((checkout) => ({ checkout, files: filesOf(checkpoint, checkout) }));
}

/** Lists the session's work files and links, as of the entry `at` or of now. */
export async function listFiles(runtime: SandboxRuntime, session: SessionRecord, at?: EntryRef): Promise<string[]> {
  const paths = (await checkoutsAt(runtime, session, at)).flatMap(({ checkout, files }) =>
    [...files.tree.entries()].flatMap(([path, node]) => (isLeaf(node) ? checkout.display(path) : [])),
  );
  return paths.sort();
}

/** A local file is returned only by its own name. No link leads to one, and no listing has it. */
export async function readFileAt(
  runtime: SandboxRuntime,
  session: SessionRecord,
  path: string,
  at?: EntryRef,
): Promise<Buffer> {
  for (const { checkout, files } of await checkoutsAt(runtime, session, at)) {
    const prefix = checkout.display("");
    if (!path.startsWith(prefix)) continue;
    const inner = toBytePath(path.slice(prefix.length));
    const bytes = (await readFollowingLinks(checkout, files, inner)) ?? (await localContentOf(checkout, files, inner));
    if (bytes) return bytes;
  }
  const hint = "Give its path from the top of the session's folder. Caches and skipped files are not kept.";
  throw notFound(`${session.name} has no file '${clip(path, 200)}'.`, hint);
}
