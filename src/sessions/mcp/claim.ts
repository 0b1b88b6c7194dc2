// A claim gives a session to an MCP server for as long as that server lives. It is a separate lease from the session's,
// which is taken only during a call, so that a person can merge or rewind between calls.
import { resolve } from "node:path";
import { newId } from "../../core/ids.ts";
import type { Settings } from "../../core/settings.ts";
import { terminalOf } from "../../drivers/driver.ts";
import { endIfCutOff } from "../../sandbox/services/network.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { otherHeldSessions } from "../../sandbox/users.ts";
import { addToInbox } from "../../store/conversation/inbox.ts";
import { getSession, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { claimResource, recorderResource, sessionResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";

export interface Claim extends Lease {
  /** The session as it was when it was claimed. */
  readonly session: SessionRecord;
}

/** The options that a server was started with. They apply to each session that it works on. */
export interface ServerChoices {
  /** The branch that a new session starts from, instead of HEAD. */
  readonly base?: string;
  readonly extension?: readonly string[];
  readonly network?: boolean;
}

/** Returns undefined if another server has the session, if a run there is in progress or waiting, or if it is gone. */
export async function tryClaim(
  runtime: Pick<Runtime, "runs" | "store">,
  stale: SessionRecord,
): Promise<Claim | undefined> {
  // The claim is taken first. A prompt delivered from now on sees it, and the run of an earlier prompt holds the lease.
  const claim = await runtime.store.leases.tryAcquire(claimResource(sandboxIdOf(stale)));
  let session: SessionRecord | undefined;
  try {
    session = claim && (await endInterruptedRun(runtime, stale));
    return claim && session && { ...claim, session };
  } finally {
    if (!session) await claim?.[Symbol.asyncDispose]();
  }
}

/** Ends the run of a holder that died. Nobody waits for its calls any more, so none is started now. */
async function endInterruptedRun(
  runtime: Pick<Runtime, "runs" | "store">,
  { id }: SessionRecord,
): Promise<SessionRecord | undefined> {
  const { db, leases } = runtime.store;
  await using lease = await leases.tryAcquire(sessionResource(id));
  const session = await getSession(db, { id });
  if (!lease || !session || session.summary.phase === "waiting") return undefined;
  if ((await otherHeldSessions(runtime, session)).length > 0) return undefined;
  if ((await leases.holderOf(recorderResource(id))) || (await terminalOf(runtime, id))) return undefined;
  if (session.summary.phase !== "open") return session;
  await addToInbox(db, id, session.summary.runId ?? newId(), { kind: "stop", keepQueued: true });
  await runtime.runs.perform(id, lease);
  return await getSession(db, { id });
}

/** A server adds to a session's extensions and restrictions, and removes none. */
export async function applyChoices(
  runtime: SandboxRuntime,
  { session }: Claim,
  { extension = [], network }: ServerChoices,
): Promise<void> {
  const files = new Set([
    ...(session.settings.extensions ?? []),
    ...extension.map((file) => resolve(runtime.caller.cwd, file)),
  ]);
  const settings: Settings = {
    ...session.settings,
    ...(files.size > 0 && { extensions: [...files] }),
    ...(network === false && { network }),
  };
  await updateSession(runtime.store.db, session.id, { settings });
  await endIfCutOff(runtime, session, settings);
}
