import { addUsage, type Usage } from "../core/usage.ts";
import { lockSession, readSession, type SessionRecord, updateSession } from "../store/conversation/sessions.ts";
import type { WithStore } from "../store/store.ts";

/** Counts a request that left no entry. A run in progress keeps its own total, which it writes over this one. */
export function countUsage({ store }: WithStore, { id }: SessionRecord, usage: Usage): Promise<void> {
  return store.transaction(async (tx) => {
    // Such a request does not make its session the latest.
    const { updatedAt } = await readSession(tx, id);
    const { summary } = await lockSession(tx, id);
    await updateSession(tx, id, { summary: { ...summary, usage: addUsage(summary.usage, usage) }, updatedAt });
  });
}
