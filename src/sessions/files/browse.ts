// Reads a session's files from a checkpoint. This needs no folder, and no link can lead out of the checkpoint.
import { notFound } from "../../core/errors.ts";
import { type BytePath, childOf, isLeaf, type LocalEntry, toBytePath, toText } from "../../core/files.ts";
import { plainPathOf } from "../../core/plain-paths.ts";
import { clip } from "../../core/text/text.ts";
import { filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import { readLocalFolder, readPath } from "../../sandbox/checkpoints/read-path.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { EntryRef } from "../find.ts";
import { snapshotOf } from "../work/diff.ts";

export interface ListFilesOptions {
  /** As of this entry. By default, as of now. */
  readonly at?: EntryRef;
  /** Only what is below this folder. Of an ignored folder, only what is directly in it. */
  readonly under?: string;
  /** Adds the outermost ignored paths. A folder is one item, which ends in `/`, however much it holds. */
  readonly ignored?: boolean;
}

async function checkoutsAt(runtime: SandboxRuntime, session: SessionRecord, at: EntryRef | undefined) {
  const { sandbox, checkpoint } = await snapshotOf(runtime, session, at);
  return sandbox.checkouts.map((checkout) => ({ checkout, files: filesOf(checkpoint, checkout) }));
}

/** The path from a checkout's top, for one from the sandbox's. Undefined unless it is below that checkout. */
export function pathIn(checkout: Checkout, path: BytePath): BytePath | undefined {
  const prefix = toBytePath(checkout.display(""));
  return path.startsWith(prefix) ? path.slice(prefix.length) : undefined;
}

/** The paths of the session's work files and links, from the top of its folder, in order. */
export async function listFiles(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { at, under, ignored = false }: ListFilesOptions = {},
): Promise<string[]> {
  const folder = under === undefined || /^(\.\/?)?$/.test(under) ? "" : plainPathOf(under.replace(/(.)\/$/, "$1"));
  const paths: string[] = [];
  for (const { checkout, files } of await checkoutsAt(runtime, session, at)) {
    const addLocal = (path: BytePath, { type }: LocalEntry) =>
      paths.push(checkout.display(path) + (type === "folder" ? "/" : ""));
    for (const [path, node] of files.tree.entries()) {
      if (isLeaf(node)) paths.push(checkout.display(path));
      else if (ignored && node.kind === "local") addLocal(path, node.entry);
    }
    const inner = pathIn(checkout, folder);
    if (inner)
      for (const [name, entry] of await readLocalFolder(checkout, files, inner)) addLocal(childOf(inner, name), entry);
  }
  const prefix = folder && `${toText(folder)}/`;
  return paths.filter((path) => path.startsWith(prefix) && path !== prefix).sort();
}

/** The bytes of a work file or a local one, as of the entry `at` or of now. */
export async function readFileAt(
  runtime: SandboxRuntime,
  session: SessionRecord,
  given: string,
  at?: EntryRef,
): Promise<Buffer> {
  const path = plainPathOf(given);
  for (const { checkout, files } of await checkoutsAt(runtime, session, at)) {
    const inner = pathIn(checkout, path);
    const bytes = inner && (await readPath(checkout, files, inner));
    if (bytes) return bytes;
  }
  const hint = "Give its path from the top of the session's folder. Caches and skipped files are not kept.";
  throw notFound(`${session.name} has no file '${clip(given, 200)}'.`, hint);
}
