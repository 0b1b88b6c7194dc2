// The migration from store 10, where a checkpoint was a list of changes to its parent, and held no ignored files but
// its "private" ones. Each becomes a partial checkpoint with a tree of its own, whose private files are local.
import { crashPoint } from "../../core/crash-point.ts";
import {
  ancestorsOf,
  type BytePath,
  type Change,
  type CheckoutState,
  isLeaf,
  type Leaf,
  type LocalRoot,
  type Node,
  sameNode,
} from "../../core/files.ts";
import { groupBy, groupsOf } from "../../core/groups.ts";
import { updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { readBlobs } from "../files/blobs.ts";
import { type CheckoutUpdate, type StoredCheckout, storeOverlays } from "../files/checkpoints.ts";
import type { TreeUpdate } from "../files/trees.ts";

interface OldCheckout {
  readonly state: CheckoutState & {
    /** Each private file, with what was there before the session touched it. */
    readonly private?: readonly Change[];
    readonly spared?: readonly BytePath[];
  };
  readonly changes: readonly Change[];
}

/** One checkout, as far as its chain has been replayed. */
interface Replay {
  readonly old: Map<BytePath, Node | null>;
  readonly converted: Map<BytePath, Node | null>;
  /** Every path that is ever private, with its first known content. */
  readonly originals: ReadonlyMap<BytePath, Node | null>;
}

export async function convertCheckpoints(tx: Db): Promise<void> {
  const rows = await tx.selectFrom("checkpoints").select(["id", "parent_id"]).orderBy("created_at").execute();
  const children = groupBy(rows, ({ parent_id }) => parent_id);
  const childrenOf = (id: string) => children.get(id)?.map((child) => child.id) ?? [];
  const converter = new Converter(tx);
  const unconverted = new Set(rows.map(({ id }) => id));

  for (const root of children.get(null) ?? []) {
    const family = [root.id];
    for (const id of family) family.push(...childrenOf(id));
    const stack = [{ id: root.id, replays: await converter.start(family), parents: [] as StoredCheckout[] }];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const { id, replays } = next;
      const parents = await converter.convert(id, replays, next.parents);
      unconverted.delete(id);
      crashPoint("checkpoint_converted");
      // What builds on a damaged row could not be loaded before, and must not now load with changes missing.
      const usable = replays.slice(0, parents.length);
      for (const [index, child] of childrenOf(id).entries())
        stack.push({ id: child, parents, replays: index === 0 ? usable : usable.map(copyOf) });
    }
  }
  // A `gc` that was interrupted had deleted what these build on, and nothing refers to them.
  for (const ids of groupsOf([...unconverted], 500))
    await tx.deleteFrom("checkpoints").where("id", "in", ids).execute();
  await markAuthors(tx);
}

const copyOf = ({ old, converted, originals }: Replay): Replay => ({
  old: new Map(old),
  converted: new Map(converted),
  originals,
});

class Converter {
  readonly #tx: Db;
  readonly #roots = new WeakMap<Leaf, Node>();

  constructor(tx: Db) {
    this.#tx = tx;
  }

  /** `family` is a first checkpoint and all that descend from it. */
  async start(family: readonly string[]): Promise<Replay[]> {
    const originals: Map<BytePath, Node | null>[] = [];
    for (const id of family) {
      for (const [position, { state }] of (await this.#read(id)).entries()) {
        originals[position] ??= new Map();
        for (const [path, node] of state.private ?? [])
          if (!originals[position].has(path)) originals[position].set(path, node);
      }
    }
    return originals.map((each) => ({ old: new Map(), converted: new Map(), originals: each }));
  }

  async convert(id: string, replays: readonly Replay[], parents: readonly StoredCheckout[]): Promise<StoredCheckout[]> {
    const checkouts = await this.#read(id);
    const updates: CheckoutUpdate[] = [];
    for (const [position, replay] of replays.entries()) {
      const checkout = checkouts[position];
      if (checkout) updates.push(await this.#step(replay, checkout));
    }
    const stored = await storeOverlays(this.#tx, parents, updates);
    await updateRows(this.#tx, "checkpoints", { id }, { checkouts: JSON.stringify(stored) });
    return stored;
  }

  async #read(id: string): Promise<OldCheckout[]> {
    const query = this.#tx.selectFrom("checkpoints").select("checkouts").where("id", "=", id);
    const { checkouts } = await query.executeTakeFirstOrThrow();
    try {
      return JSON.parse(checkouts);
    } catch {
      return []; // One damaged session must not keep the others from opening.
    }
  }

  async #step({ old, converted, originals }: Replay, { state: given, changes }: OldCheckout): Promise<CheckoutUpdate> {
    const { private: privateFiles, spared, ...state } = given;
    const isPrivate = new Set(privateFiles?.map(([path]) => path));
    for (const [path, node] of changes) old.set(path, node);

    const updates: TreeUpdate<Node | null>[] = [];
    for (const path of new Set([...changes.map(([each]) => each), ...originals.keys()])) {
      let node = old.get(path);
      const original = originals.get(path);
      // A file that became private later was there all along, unread, if its path was ignored.
      const wasUnread = !isPrivate.has(path) && [...ancestorsOf(path), path].some((each) => isIgnored(old.get(each)));
      if (isPrivate.has(path) && isLeaf(node)) node = await this.#asLocal(node);
      else if (wasUnread && isLeaf(original)) node = await this.#asLocal(original);

      const before = converted.get(path);
      if (node === before || (node && before && sameNode(node, before) && !isLeaf(node))) continue;
      updates.push([path, node]);
      if (node === undefined) converted.delete(path);
      else converted.set(path, node);
    }
    return { state: { ...state, partial: true, keptLocal: spared }, changes: updates };
  }

  async #asLocal(leaf: Leaf): Promise<Node> {
    const known = this.#roots.get(leaf);
    if (known) return known;
    const { kind, mode, blob } = leaf;
    const content = blob && (await readBlobs(this.#tx, [blob])).get(blob);
    if (!blob || !content) return { kind: "ignored" };
    const root: LocalRoot = {
      kind: "local",
      entry:
        kind === "file"
          ? { type: "file", mode, blob, size: content.length }
          : { type: "link", target: content.toString("latin1") },
      place: "database",
      bytes: content.length,
    };
    this.#roots.set(leaf, root);
    return root;
  }
}

const isIgnored = (node: Node | null | undefined) => node?.kind === "ignored";

/** Only a rewind in the user's own folder asks who made a change. */
async function markAuthors(tx: Db): Promise<void> {
  const ofCalls = tx
    .selectFrom("entries")
    .select("checkpoint_id")
    .where("payload", "like", '%"kind":"tool_result"%')
    .where("payload", "like", '%"changed":[%');
  const leftByRewinds = tx.selectFrom("threads").select("left_checkpoint_id");
  const checkpoints = tx.updateTable("checkpoints");
  await checkpoints.set({ made_by: "session" }).where("id", "in", ofCalls).execute();
  await checkpoints.set({ made_by: "rewind" }).where("parent_id", "in", leftByRewinds).execute();
}
