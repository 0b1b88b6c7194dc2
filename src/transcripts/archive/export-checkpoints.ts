import { OffshootError } from "../../core/errors.ts";
import { type Change, type CheckoutState, commitsOf, isLeaf, isWithin, parentOf, toText } from "../../core/files.ts";
import { type Files, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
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

/** Writes the checkpoints `wanted`, and last `latest`, each as changes to the one before and without its local files. */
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
    const now = withoutLocal(files.tree);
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
    writeLine(checkpointSchema.parse({ checkpoint: id, state: exported(files.state) }));
    for (const commit of commitsOf(exported(files.state))) needed.commits.add(commit);
    needed.checkpoints.add(id);
    before = now;
  }
  return needed;
}

/** In the order in which they were made, so that each differs little from the one before. */
async function* filesInOrder(
  sandbox: Sandbox,
  wanted: ReadonlySet<string>,
  latest: string,
): AsyncGenerator<[string, Files]> {
  const { db } = sandbox.host.store;
  const chain = new Set((await readCheckpointChain(db, latest)).map(({ id }) => id));
  const aside: string[] = [];
  for (const id of wanted) if (!chain.has(id) && (await shareRoot(db, id, latest))) aside.push(id);
  for (const id of [...aside, ...[...chain].filter((each) => each === latest || wanted.has(each))])
    yield [id, filesOf(await loadCheckpoint(sandbox, id), sandbox.main)];
}

/** A local root becomes a mark, or nothing if its folder has one. A nested repository keeps only its HEAD. */
function withoutLocal(tree: Tree): Tree {
  const ignored = tree.ignored();
  return tree.with(
    [...tree.overlay].flatMap(([path, node]): Change[] => {
      if (node?.kind === "local") return [[path, isWithin(ignored, parentOf(path)) ? null : { kind: "ignored" }]];
      return node?.kind === "repository" ? [[path, { ...node, git: undefined }]] : [];
    }),
  );
}

/** In the format's own terms, which have no git state. */
const exported = (state: CheckoutState) => ({
  ...state,
  git: undefined,
  spared: state.keptLocal,
  skipped: state.skipped?.filter(({ local }) => !local),
});
