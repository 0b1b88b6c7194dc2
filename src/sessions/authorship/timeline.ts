// A checkout's checkpoints as a list of what changed, and of which step changed it. It reads no file's content.
import type { Entry } from "../../core/entries.ts";
import { type Author, type BytePath, type CheckoutState, isLeaf, type Node, sameNode } from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { changingEntries } from "../../store/conversation/changing-entries.ts";
import {
  diffOverlays,
  readCheckouts,
  readCheckpointChain,
  type StoredCheckout,
} from "../../store/files/checkpoints.ts";

/** What a path holds: the hash of stored content, whatever the base commit has there, or no work file. */
export type Content = { readonly stored: string } | "base" | "none";

export interface Change {
  readonly before: Content;
  readonly after: Content;
  /** The entry of the step that made the change. It has none if it was made by hand, by a sync or by a hook. */
  readonly step?: Entry;
}

/** One checkpoint. */
export interface Moment {
  readonly author: Author;
  readonly createdAt: number;
  readonly state: CheckoutState;
  readonly previous: CheckoutState;
  /** Whether git's index or HEAD changed, without which git cannot have written a file. */
  readonly hasGitRun: boolean;
  readonly changes: ReadonlyMap<BytePath, Change>;
}

export interface Timeline {
  readonly checkout: Checkout;
  readonly checkpointId: string;
  readonly moments: readonly Moment[];
  /** False while the last changes have no entry yet, as when a recorded agent's transcript lags behind its hooks. */
  readonly isSettled: boolean;
}

export async function readTimeline(checkout: Checkout, checkpointId: string): Promise<Timeline> {
  const { db } = checkout.runtime.store;
  const chain = await readCheckpointChain(db, checkpointId);
  const entriesAt = await entriesByMoment(
    checkout,
    chain.map(({ id }) => id),
  );
  const contents = new Map<BytePath, Content>();
  const moments: Moment[] = [];
  let [parent, isSettled] = [undefined as StoredCheckout | undefined, true];
  for (const [index, { id, author, createdAt }] of chain.entries()) {
    const stored = (await readCheckouts(db, id))[checkout.position];
    if (!stored) continue;
    const entries = entriesAt.get(index) ?? [];
    const changes = new Map<BytePath, Change>();
    for (const [path, node] of await diffOverlays(db, parent, stored)) {
      const [before, after] = [contents.get(path) ?? "base", contentOf(node)];
      if (JSON.stringify(before) === JSON.stringify(after)) continue;
      contents.set(path, after);
      const entry = entries.find(({ changed }) => changed.has(checkout.display(path)))?.entry;
      const isStep = author === "session" && (entry?.kind === "tool_result" || entry?.kind === "assistant");
      changes.set(path, { before, after, step: isStep ? entry : undefined });
    }
    const isWritten = [...changes.values()].some(({ after }) => typeof after === "object");
    if (entries.length > 0) isSettled = true;
    else if (parent && author === "session" && isWritten) isSettled = false;
    const { state } = stored;
    const previous = parent?.state ?? { ...state, head: state.base };
    moments.push({ author, createdAt, state, previous, hasGitRun: hasGitRun(previous, state), changes });
    parent = stored;
  }
  return { checkout, checkpointId, moments, isSettled };
}

/** A file that git has converted on its way out counts as the base's. */
function contentOf(node: Node | null | undefined): Content {
  if (node === undefined) return "base";
  if (!isLeaf(node)) return "none";
  return node.blob === null || node.pristine ? "base" : { stored: node.blob };
}

/** Store 10 did not keep git's state, so there git may always have run. */
function hasGitRun(before: CheckoutState, after: CheckoutState): boolean {
  if (before.head !== after.head || !before.git || !after.git) return after.head !== null;
  return !["git", "index"].every((part) => sameNode(before.git?.parts[part], after.git?.parts[part]));
}

/**
 * For each checkpoint, the entries that account for it: those that name it, or a later one of the same call. The
 * earliest comes first, so that a subagent's step is preferred to the call that started the subagent.
 */
async function entriesByMoment({ runtime }: Checkout, ids: readonly string[]) {
  const indexes = new Map<string | null, number>(ids.map((id, index) => [id, index]));
  const spans = (await changingEntries(runtime.store.db, ids)).flatMap(({ entry, since }) => {
    const last = indexes.get(entry.checkpointId) ?? 0;
    const first = Math.min((indexes.get(since) ?? last) + 1, last);
    const changed = new Set(entry.changed);
    return Array.from({ length: last - first + 1 }, (_, offset) => ({ index: first + offset, last, entry, changed }));
  });
  return groupBy(
    spans.sort((a, b) => a.last - b.last),
    ({ index }) => index,
  );
}

const isStored = (content: Content) => typeof content === "object";

/** The paths that may hold a step's lines: those that a step wrote, and those that may be their later names. */
export function writtenPaths({ moments }: Timeline): Set<BytePath> {
  const written = new Set<BytePath>();
  for (const { changes } of moments) {
    const mayBeRenamed = [...changes].some(([path, { after }]) => written.has(path) && !isStored(after));
    for (const [path, { before, after, step }] of changes)
      if (isStored(after) && (step || (mayBeRenamed && !isStored(before)))) written.add(path);
  }
  return written;
}
