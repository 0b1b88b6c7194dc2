// A claim makes a session an MCP server's, for as long as that server lives. It is a lease of its own, beside the
// session's: that one is taken only for the length of a call, so that a person can merge or rewind in between.

import { resolve } from "node:path";
import { newId } from "../../core/ids.ts";
import type { Settings } from "../../core/settings.ts";
import { accept } from "../../runs/input/accept.ts";
import { otherHeldSessions } from "../../sandbox/users.ts";
import { getSession, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { claimResource, sessionResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";

export interface Claim extends AsyncDisposable {
  /** As it was when it was claimed. */
  readonly session: SessionRecord;
}

/** What a server was started with. It holds for each session that the server is on. */
export interface ServerChoices {
  /** The branch that a new session starts from, instead of HEAD. */
  readonly base?: string;
  readonly extension?: readonly string[];
  readonly network?: boolean;
}

export const claimOf = (session: SessionRecord, lease: Lease): Claim => ({
  session,
  [Symbol.asyncDispose]: () => lease[Symbol.asyncDispose](),
});

/** Undefined while another server has the session, or a run there is under way or waits; and if it is gone. */
export async function tryClaim(runtime: Runtime, stale: SessionRecord): Promise<Claim | undefined> {
  // The claim comes first. A prompt that is delivered from now on will see it, and one before that holds the lease.
  const claim = await runtime.store.leases.tryAcquire(claimResource(sandboxIdOf(stale)));
  let session: SessionRecord | undefined;
  try {
    session = claim && (await settle(runtime, stale));
    return claim && session && claimOf(session, claim);
  } finally {
    if (!session) await claim?.[Symbol.asyncDispose]();
  }
}

/** Ends the run of a holder that died. Nobody is waiting for its calls any more, so none is begun now. */
async function settle(runtime: Runtime, { id }: SessionRecord): Promise<SessionRecord | undefined> {
  const { db, leases } = runtime.store;
  await using lease = await leases.tryAcquire(sessionResource(id));
  const session = await getSession(db, { id });
  if (!lease || !session || session.summary.phase === "waiting") return undefined;
  if ((await otherHeldSessions(runtime, session)).length > 0) return undefined;
  if (session.summary.phase !== "open") return session;
  await accept(db, id, session.summary.runId ?? newId(), { kind: "stop", keepQueued: true });
  await runtime.runs.perform(id, lease);
  return await getSession(db, { id });
}

/** A server adds to a session's guards, and takes none away. */
export async function applyChoices(
  { store, caller }: Runtime,
  { session }: Claim,
  { extension = [], network }: ServerChoices,
): Promise<void> {
  const files = new Set([
    ...(session.settings.extensions ?? []),
    ...extension.map((file) => resolve(caller.cwd, file)),
  ]);
  const settings: Settings = {
    ...session.settings,
    ...(files.size > 0 && { extensions: [...files] }),
    ...(network === false && { network }),
  };
  await updateSession(store.db, session.id, { settings });
}
