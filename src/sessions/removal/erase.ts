// The part of `gc` that makes removals final. Nothing is erased unless somebody asks for a `gc`.
import { rmSync, writeFileSync } from "node:fs";
import { advise } from "../../core/caller.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { readIfThere } from "../../sandbox/system/disk.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { listRemoved, type RemovedRecord } from "../../store/conversation/removed.ts";
import { changesFile } from "../../store/db/changes-file.ts";
import type { ErasePlan } from "../../store/files/garbage.ts";
import { sandboxesBeingRemoved } from "../../store/files/sandboxes.ts";
import {
  eraseRemoved,
  type PendingErasures,
  promptsOf,
  scrubDatabase,
  settleErasures,
} from "../../store/maintenance/erase.ts";
import { orphanThreads } from "../../store/maintenance/prune-threads.ts";
import type { WithStore } from "../../store/store.ts";
import { chatHistoryFile } from "../chat-history.ts";
import type { Runtime } from "../runtime.ts";

export interface Erased {
  readonly kind: "session" | "task";
  readonly id: string;
  /** A task's name is its number. */
  readonly name: string;
  readonly removedAt: string;
}

/** Selects what was removed no later than `notAfter`, and all that only it needs. */
export async function planErasing({ store: { db } }: WithStore, notAfter: number): Promise<ErasePlan> {
  const all = await listRemoved(db);
  const removed = all.filter(({ removedAt }) => removedAt <= notAfter);
  const ids = new Set(removed.map(({ id }) => id));
  const spared = new Set(all.flatMap(({ id, sandboxId }) => (ids.has(id) ? [] : [sandboxId])));
  const sandboxes = new Set((await sandboxesBeingRemoved(db)).filter((id) => !spared.has(id)));
  return { removed, sandboxes, threads: await orphanThreads(db, ids) };
}

/** Deletes the rows, after which the sweep finds the rest. A removal that has been undone meanwhile is skipped. */
export async function erase(
  { store, home }: Pick<Runtime, "home" | "store">,
  { removed }: ErasePlan,
): Promise<RemovedRecord[]> {
  if (removed.length === 0) return [];
  const history = readIfThere(chatHistoryFile(home));
  if (history) {
    const prompts = new Set((await promptsOf(store.db, removed)).map((text) => JSON.stringify(text.trimEnd())));
    const kept = history.split("\n").filter((line) => !prompts.has(line));
    writeFileSync(chatHistoryFile(home), kept.join("\n"));
  }
  const erased = await store.transaction((tx) => eraseRemoved(tx, removed));
  crashPoint("removed_erased");
  return erased;
}

export const viewErased = (records: readonly RemovedRecord[]): Erased[] =>
  records
    .filter(({ id, groupId }) => id === groupId)
    .map(({ kind, id, name, removedAt }) => ({ kind, id, name, removedAt: new Date(removedAt).toISOString() }));

/** Clears the traces of what any `gc` has erased, or gives the obstacle. Before `sweptUpTo`, the sweep spared nothing. */
export async function clearTraces(
  runtime: SandboxRuntime,
  pending: PendingErasures,
  sweptUpTo: number,
): Promise<string | undefined> {
  const { store, home } = runtime;
  // This file holds the latest pieces of replies for other processes, which can detect that they missed some.
  rmSync(changesFile(home), { force: true });
  const isBusy = sweptUpTo <= pending.lastRemovedAt;
  const obstacle = (await scrubDatabase(store)) ?? (isBusy ? "other sessions were at work" : undefined);
  // What cannot be cleared now stays on record for the next `gc`.
  if (obstacle)
    advise(
      runtime.caller,
      phrase`Traces of what was erased may be left, since ${obstacle}. Run ${action("gc")} again later.`,
    );
  else await settleErasures(store.db, pending);
  return obstacle;
}
