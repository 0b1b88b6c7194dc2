// Which runner a session's work goes to.
import type { SandboxRuntime } from "../../../sandbox/system/runtime.ts";
import { getSession, type SessionRecord } from "../../../store/conversation/sessions.ts";
import { handBack, readHandover } from "../../../store/coordination/handovers.ts";
import {
  activeSessionsByRunner,
  placementOf,
  type Runner,
  readRunners,
  setPlacementIfUnchanged,
  subjectOfPlacement,
} from "../../../store/coordination/runners.ts";
import { getSandbox } from "../../../store/files/sandboxes.ts";
import type { Store } from "../../../store/store.ts";

export const agentCapability = (name: string): string => `agent ${name}`;

/** A strict sandbox is isolated on any worker, but only one that was started so has a `commandEnv`. */
export const isolationCapabilities = ({ strict }: Pick<SandboxRuntime, "strict">): string[] =>
  strict ? ["strict isolation"] : [];

export const canTake = ({ isOnline, isDraining, offers }: Runner, needs: readonly string[]): boolean =>
  isOnline && !isDraining && needs.every((need) => offers.includes(need));

/** A session stays where it is for as long as that runner can take it. Undefined if none can, or there is nothing to do. */
export async function chooseRunner(store: Store, sessionId: string): Promise<string | undefined> {
  const { db } = store;
  const { needs } = await readHandover(db, sessionId);
  if (!needs) return undefined;
  const session = await getSession(db, { id: sessionId });
  if (!session) return void (await handBack(db, sessionId));
  const subject = subjectOfPlacement(session);
  for (;;) {
    const placed = await placementOf(db, subject);
    const able = (await readRunners(store)).filter((runner) => canTake(runner, needs)).map(({ id }) => id);
    if (placed && able.includes(placed)) return placed;
    const chosen = (await nearby(store, session)).find((id) => able.includes(id)) ?? (await leastBusy(store, able));
    // Sessions that share a sandbox may be routed at the same moment, and must end up together.
    if (!chosen || (await setPlacementIfUnchanged(db, subject, placed, chosen))) return chosen;
  }
}

/** Runners that have its ignored files, which no checkpoint holds: in an older folder of its own, or in its source's. */
async function nearby({ db }: Store, { sandboxId }: SessionRecord): Promise<string[]> {
  const sandbox = sandboxId ? await getSandbox(db, sandboxId) : undefined;
  const source = sandbox?.sourceId && !sandbox.written ? await getSandbox(db, sandbox.sourceId) : undefined;
  return [sandbox?.written, source?.written].flatMap((written) => [
    ...(written?.runner ? [written.runner] : []),
    ...Object.keys(written?.behind ?? {}),
  ]);
}

async function leastBusy({ db }: Store, runners: readonly string[]): Promise<string | undefined> {
  const counts = await activeSessionsByRunner(db);
  // Chance breaks ties, or a burst of sessions, which all see the same counts, would all go one way.
  const weighed = runners.map((id) => ({ id, load: (counts.get(id) ?? 0) + Math.random() }));
  return weighed.sort((a, b) => a.load - b.load)[0]?.id;
}
