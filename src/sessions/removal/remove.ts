import assert from "node:assert";
import { refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { getIntent } from "../../store/conversation/intents.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { checkNotInUse } from "../lifecycle/archive.ts";
import type { Runtime } from "../runtime.ts";
import type { RemovalConsent } from "./consent.ts";
import { type RemovalTarget, removeAll, withDependents } from "./remove-all.ts";

export interface Removed {
  readonly id: string;
  readonly name: string;
  readonly removed: true;
  /** The ignored paths that were deleted with the folder, and with `force`, the skipped data. */
  readonly dropped: readonly string[];
}

/**
 * Removes sessions with their folders, their branches, and those of their subagents that have no files of their own:
 * all of them, or none. Each can be brought back until `gc` erases it. Forks keep what they inherit.
 */
export async function removeSessions(
  runtime: LoopRuntime,
  given: readonly SessionRecord[],
  consent: RemovalConsent = {},
): Promise<Removed[]> {
  const sessions = [...new Map(given.map((session) => [session.id, session])).values()];
  const all: RemovalTarget[] = [];
  for (const session of sessions) all.push(await targetOf(runtime, session));
  const dependents = new Set(all.flatMap((target) => target.sessions.slice(1).map(({ id }) => id)));
  if (!consent.force)
    for (const session of sessions) if (!dependents.has(session.id)) await checkNotAwaited(runtime.store.db, session);

  const targets = all.filter(({ id }) => !dependents.has(id));
  const dropped = await removeAll(runtime, targets, consent);
  return sessions.map(({ id, name }) => ({ id, name, removed: true, dropped: dropped.get(id) ?? [] }));
}

export async function removeSession(runtime: LoopRuntime, session: SessionRecord, consent?: RemovalConsent) {
  const [removed] = await removeSessions(runtime, [session], consent);
  return removed ?? assert.fail("Each session has a result.");
}

/** Reports `dropped` as a notice, for a surface whose reply has no such field. */
export function noteDropped({ caller }: Pick<Runtime, "caller">, dropped: readonly string[]): void {
  if (dropped.length > 0)
    caller.notify(`These paths, which no merge takes, went with the folder: ${listSome(dropped)}.`);
}

async function targetOf(runtime: Pick<Runtime, "agents" | "store">, session: SessionRecord): Promise<RemovalTarget> {
  const { id, name, sandboxId } = session;
  return {
    id,
    sandboxId,
    owner: name,
    sessions: await withDependents(runtime.store.db, session),
    hint: phrase`Look at it with ${action("diff", name)}, then merge it, or give it up with ${action("forceRemove", name)}.`,
    checkNotInUse: (sandbox) => checkNotInUse(runtime, session, sandbox),
  };
}

/** A parent that finds its subagent gone starts another, which would do the work a second time. */
async function checkNotAwaited(db: Db, { name, parent: link }: SessionRecord): Promise<void> {
  const parent = link && (await getIntent(db, link.callKey)) && (await getSession(db, { id: link.sessionId }));
  if (!parent) return;
  const message = `${name} is a subagent of ${parent.name}, which has not had its answer yet.`;
  throw refused(message, phrase`End that run first, with ${action("stop", parent.name)}.`);
}
