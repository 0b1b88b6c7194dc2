import { refused } from "../../core/errors.ts";
import {
  type BytePath,
  type Change,
  type CheckoutState,
  commitsOf,
  isLeaf,
  isWithin,
  parentOf,
  type Skipped,
  toText,
} from "../../core/files.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { type Files, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { anyContent } from "../../sandbox/checkpoints/contents.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { Tree } from "../../sandbox/checkpoints/tree.ts";
import type { Db } from "../../store/db/schema.ts";
import { readCheckpointChain, shareRoot } from "../../store/files/checkpoints.ts";
import type { LeftOut } from "../privacy/left-out.ts";
import { changeSchema, checkpointSchema } from "./layout.ts";
import { problemWithChange } from "./paths.ts";

/** What the checkpoints of an export refer to. */
export interface Needed {
  /** Each blob, with one path that has it. */
  readonly blobs: Map<string, BytePath>;
  readonly commits: Set<string>;
  /** Each commit of a nested repository, with that repository's folder. */
  readonly nestedCommits: Map<string, BytePath>;
}

/**
 * The checkpoints `wanted`, and last `latest`, in the order in which they were made, so that each differs little from the
 * one before. Those of a sandbox that the thread has left are not among them.
 */
export async function checkpointsToExport(db: Db, wanted: ReadonlySet<string>, latest: string) {
  const chain = new Set((await readCheckpointChain(db, latest)).map(({ id }) => id));
  const aside: string[] = [];
  for (const id of wanted) if (!chain.has(id) && (await shareRoot(db, id, latest))) aside.push(id);
  return { aside, ids: [...aside, ...[...chain].filter((each) => each === latest || wanted.has(each))] };
}

/** Writes each checkpoint as changes to the one before, without its local files and what is `leftOut`. */
export async function writeCheckpoints(
  sandbox: Sandbox,
  ids: readonly string[],
  leftOut: LeftOut,
  writeLine: (value: { readonly path: BytePath } | { readonly checkpoint: string }) => Promise<void>,
): Promise<Needed> {
  const { tree, state } = filesOf(await loadCheckpoint(sandbox, ids.at(-1)), sandbox.main);
  const needed: Needed = { blobs: new Map(), commits: new Set(), nestedCommits: new Map() };
  let before = new Tree(tree.base);
  for (const id of ids) {
    const files = withoutLeftOut(filesOf(await loadCheckpoint(sandbox, id), sandbox.main), leftOut);
    const now = withoutLocal(files.tree);
    for (const [path, node] of before.changesTo(now)) {
      const problem = problemWithChange([path, node]);
      if (problem) {
        const message = `No import would take this session, since the path ${toText(path)} ${problem}.`;
        throw refused(message, phrase`Export a fork from before it was made, or use ${option("markdown")}.`);
      }
      await writeLine(changeSchema.parse({ path, node }));
      if (isLeaf(node) && node.blob && !node.unstored) needed.blobs.set(node.blob, path);
      if (node?.kind === "repository" && node.head) needed.nestedCommits.set(node.head, parentOf(path));
    }
    const line = checkpointSchema.parse({ checkpoint: id, state: exported(files.state) });
    await writeLine(line);
    for (const commit of commitsOf({ ...line.state, base: state.base })) needed.commits.add(commit);
    before = now;
  }
  return needed;
}

/** A file that is left out is as the base has it, or absent. The importer's own filter decrypts the base's. */
function withoutLeftOut({ tree, state }: Files, { files, committed, localReason }: LeftOut): Files {
  const changes: Change[] = [];
  const skipped: Skipped[] = [];
  for (const [path, node] of tree.overlay) {
    const [original, reason] = [tree.base.nodes.get(path), files.get(path)?.reason];
    const isHolder = node?.kind === "folder" || node?.kind === "repository";
    if (isHolder && !original && localReason(path)) changes.push([path, null]);
    if (!isLeaf(node) || !reason) continue;
    if (reason !== "ignored" && !node.pristine && committed.objects.get(path) !== tree.base.objects.get(path)) {
      // The base's version would undo what was committed. A merge takes a skipped path from the commit.
      changes.push([path, null]);
      skipped.push({ path, reason: "left out of the export", unwritten: true });
    } else if (reason === "decrypted by a filter" && original?.kind === "file") {
      changes.push([path, { ...original, blob: anyContent, pristine: true, unstored: true }]);
    } else changes.push([path, original ?? null]);
  }
  return {
    tree: tree.with(changes),
    state: skipped.length > 0 ? { ...state, skipped: [...(state.skipped ?? []), ...skipped] } : state,
  };
}

/** A local root becomes a mark, or nothing if its folder has one. A nested repository keeps only its HEAD. */
function withoutLocal(tree: Tree): Tree {
  const ignored = tree.ignored();
  return tree.with(
    [...tree.overlay].flatMap(([path, node]): Change[] => {
      if (path === ".git") return [[path, null]]; // No import takes even a mark there.
      if (node?.kind === "local") return [[path, isWithin(ignored, parentOf(path)) ? null : { kind: "ignored" }]];
      return node?.kind === "repository" ? [[path, { ...node, git: undefined }]] : [];
    }),
  );
}

/** A state in the export format, which has no git directory, and so none of the index's conflicts. */
const exported = (state: CheckoutState) => ({
  ...state,
  openConflicts: state.openConflicts?.filter(({ syncing }) => syncing),
  spared: state.keptLocal,
  skipped: state.skipped?.filter(({ local }) => !local),
});
