import { setTimeout as sleep } from "node:timers/promises";
import { titleOfPreset } from "../agents/acp-presets.ts";
import { busy, type OffshootError } from "../core/errors.ts";
import { action, option, type Phrase, phrase } from "../core/hints/phrase.ts";
import { driverOf, isAttached, liveTerminalOf, type TerminalDriver, terminalOf } from "../drivers/driver.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { otherHeldSessions } from "../sandbox/users.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { lastEntry } from "../store/conversation/threads.ts";
import type { Holder, Lease } from "../store/coordination/leases.ts";
import { folderResource, idOf, recorderResource, sessionResource } from "../store/coordination/resources.ts";
import { getSandbox } from "../store/files/sandboxes.ts";
import type { WithStore } from "../store/store.ts";

export function nameHolder(holder: Holder | undefined): string {
  if (holder?.isQueue) return "the workers' queue";
  return holder ? `process ${holder.pid} on ${holder.host}` : "another process";
}

const [afterStopMs, retryMs] = [3000, 20];

/**
 * Tries `attempt` again for a moment if the session has just been stopped. Its holder may still be leaving, and the sender
 * of each cancelled prompt takes the lease to learn of that. Neither is a reason to refuse what the stop was made for.
 */
async function retryAfterStop<Result>({ store }: WithStore, session: SessionRecord, attempt: () => Promise<Result>) {
  let result = await attempt();
  if (result) return result;
  const last = await lastEntry(store.db, session.threadId);
  if (last?.kind !== "end" || last.status !== "stopped") return result;
  const deadline = performance.now() + afterStopMs - Math.max(0, Date.now() - last.createdAt);
  while (!result && performance.now() < deadline) result = await sleep(retryMs).then(attempt);
  return result;
}

/** The session's lease, or a refusal that names the process which has it. */
export async function holdSession({ store }: WithStore, session: SessionRecord): Promise<Lease> {
  const lease = await retryAfterStop({ store }, session, () => store.leases.tryAcquire(sessionResource(session.id)));
  if (lease) return lease;
  throw await isRunning({ store }, session);
}

/** Like `holdSession`, for an operation that changes the whole sandbox: no other session may be running there either. */
export async function holdWithFiles(runtime: WithStore, session: SessionRecord): Promise<Lease> {
  const [other] = await otherHeldSessions(runtime, session);
  if (other) throw await isRunning(runtime, other);
  return holdSession(runtime, session);
}

/** Refuses as `holdWithFiles` would, but takes nothing. */
export async function checkNotHeld(runtime: WithStore, session: SessionRecord): Promise<void> {
  const isFree = async () => !(await runtime.store.leases.holderOf(sessionResource(session.id)));
  const [held] = (await retryAfterStop(runtime, session, isFree))
    ? await otherHeldSessions(runtime, session)
    : [session];
  if (held) throw await isRunning(runtime, held);
}

async function isRunning({ store }: WithStore, session: SessionRecord): Promise<OffshootError> {
  const { id, name } = session;
  // A process that is only about to open the session in a terminal has met some other run.
  const terminal = store.leases.holds(recorderResource(id)) ? undefined : await terminalOf({ store }, id);
  if (terminal)
    return busy(
      `${openInTerminal(session, terminal)} It is in the middle of a turn.`,
      "Wait for the turn to end, or press Esc there. Then try again.",
    );
  const message = `${name} is running, in ${nameHolder(await store.leases.holderOf(sessionResource(id)))}.`;
  return busy(message, phrase`Wait for it to finish, or end it with ${action("stop", name)}.`);
}

export const openInTerminal = ({ name }: SessionRecord, { agent, pid }: TerminalDriver): string =>
  `${name} is open in ${titleOfPreset(agent)}'s own terminal, in process ${pid}.`;

/** Refuses while another program drives the session. `hint` is for an MCP client. */
export async function checkNotAttached(
  runtime: Pick<LoopRuntime, "agents" | "store">,
  session: SessionRecord,
  hint: string | Phrase,
): Promise<void> {
  const driver = await driverOf(runtime, session);
  if (!isAttached(driver)) return;
  switch (driver.kind) {
    case "mcp":
      throw busy(`${session.name} belongs to an MCP client, whose server is ${nameHolder(driver.server)}.`, hint);
    case "terminal":
      throw mustClose(session, driver);
  }
}

export async function checkNotInTerminal(runtime: WithStore, session: SessionRecord): Promise<void> {
  const driver = await liveTerminalOf(runtime, session.id);
  if (driver) throw mustClose(session, driver);
}

const mustClose = (session: SessionRecord, driver: TerminalDriver): OffshootError =>
  busy(
    openInTerminal(session, driver),
    phrase`Close it there first, or work on a copy: ${action("fork", session.name)}`,
  );

/** The lease on one of the user's own folders, or a refusal if a session is running there. */
export async function holdFolder({ store }: WithStore, folder: string): Promise<Lease> {
  const lease = await store.leases.tryAcquire(folderResource(folder));
  if (lease) return lease;
  throw await folderBusy({ store }, folder);
}

/** A holder gives up its session a moment before the folder, so the folder is busy only while a session there is held. */
export async function checkFolderFree({ store }: WithStore, folder: string): Promise<void> {
  if (!(await store.leases.holderOf(folderResource(folder)))) return;
  for (const { resource } of await store.leases.liveOfKind("session")) {
    const sandboxId = (await getSession(store.db, { id: idOf(resource) }))?.sandboxId;
    if (sandboxId && (await getSandbox(store.db, sandboxId))?.folder === folder)
      throw await folderBusy({ store }, folder);
  }
}

export async function folderBusy({ store }: WithStore, folder: string): Promise<OffshootError> {
  const message = `Another session is running in ${folder}, in ${nameHolder(await store.leases.holderOf(folderResource(folder)))}.`;
  return busy(message, phrase`Wait for it or stop it; or leave out ${option("here")}, and get a checkout of your own.`);
}
