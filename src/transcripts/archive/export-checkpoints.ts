import { OffshootError } from "../../core/errors.ts";
import {
  type BytePath,
  type Change,
  type CheckoutState,
  commitsOf,
  isLeaf,
  isWithin,
  parentOf,
  toText,
} from "../../core/files.ts";
import { baseOf, type Files, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { Tree } from "../../sandbox/checkpoints/tree.ts";
import { readCheckpointChain, shareRoot } from "../../store/files/checkpoints.ts";
import { changeSchema, checkpointSchema } from "./layout.ts";
import { faultInChange } from "./paths.ts";

/** What the checkpoints of an export refer to. */
export interface Needed {
  readonly base: string | null;
  /** Those that were written. One of a sandbox that the thread has left is not. */
  readonly checkpoints: Set<string>;
  readonly blobs: Set<string>;
  readonly commits: Set<string>;
  readonly nestedCommits: Set<string>;
}

/** Writes the checkpoints `wanted`, and last `latest`, each as changes to the one before and without its private files. */
export async function writeCheckpoints(
  sandbox: Sandbox,
  wanted: ReadonlySet<string>,
  latest: string,
  writeLine: (value: unknown) => void,
): Promise<Needed> {
  const { tree, state } = filesOf(await loadCheckpoint(sandbox, latest), sandbox.main);
  const needed: Needed = {
    base: state.base,
    checkpoints: new Set(),
    blobs: new Set(),
    commits: new Set(),
    nestedCommits: new Set(),
  };
  let before = new Tree(tree.base);
  for await (const [id, files] of filesInOrder(sandbox, wanted, latest)) {
    const now = withoutPrivate(files);
    for (const [path, node] of before.changesTo(now)) {
      const fault = faultInChange([path, node]);
      if (fault) {
        const message = `No import would take this session, since the path ${toText(path)} ${fault}.`;
        throw new OffshootError("refused", message, "Export a fork from before it was made, or use --format markdown.");
      }
      writeLine(changeSchema.parse({ path, node }));
      if (isLeaf(node) && node.blob && !node.unstored) needed.blobs.add(node.blob);
      if (node?.kind === "repository" && node.head) needed.nestedCommits.add(node.head);
    }
    writeLine(checkpointSchema.parse({ checkpoint: id, state: files.state }));
    for (const commit of commitsOf(files.state)) needed.commits.add(commit);
    needed.checkpoints.add(id);
    before = now;
  }
  return needed;
}

/** One walk along the chain serves nearly all. Loading each by itself would read the chain again every time. */
async function* filesInOrder(
  sandbox: Sandbox,
  wanted: ReadonlySet<string>,
  latest: string,
): AsyncGenerator<[string, Files]> {
  const { db } = sandbox.host.store;
  const chain = await readCheckpointChain(db, latest);
  const inChain = new Set(chain.map(({ id }) => id));
  for (const id of wanted) {
    if (inChain.has(id) || !(await shareRoot(db, id, latest))) continue;
    yield [id, filesOf(await loadCheckpoint(sandbox, id), sandbox.main)];
  }
  let tree: Tree | undefined;
  for (const { id, checkouts } of chain) {
    for (const { state, changes } of checkouts.slice(0, 1)) {
      tree = (tree ?? new Tree(await baseOf(sandbox.main, state.base))).with(changes);
      if (id === latest || wanted.has(id)) yield [id, { state, tree }];
    }
  }
}

/** A private file becomes what any other ignored file is: a mark, or nothing if its folder has one. */
function withoutPrivate({ state, tree }: Files): Tree {
  const paths = privatePaths(state).filter((path) => isLeaf(tree.get(path)));
  const ignored = paths.length > 0 ? tree.ignored() : new Set<BytePath>();
  return tree.with(paths.map((path): Change => [path, isWithin(ignored, parentOf(path)) ? null : { kind: "ignored" }]));
}

const privatePaths = (state: CheckoutState): BytePath[] => state.private?.map(([path]) => path) ?? [];
