// Every surface reaches the engines through `follow` and `drive`, and so does not know which of them it is on.
import type { AgentSpec } from "../../agents/agent.ts";
import type { InboxRow } from "../../core/inbox.ts";
import type { Settings } from "../../core/settings.ts";
import type { RunHost } from "../../loop/host.ts";
import { isLetGo } from "../../loop/let-go.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { addStop, callOff } from "./call-off.ts";
import { Feed } from "./live.ts";
import { driveHere, followHere } from "./local.ts";
import type { Workers } from "./temporal/workers.ts";
import { type Following, standingOf, type Watch } from "./watch.ts";

export type { Watch };

/** What `offshoot serve` adds to a runtime. */
export interface Serving {
  /** Each prompt is marked with it as it is accepted, so that another server takes the run up if this one dies. */
  readonly id: string;
  /** Asked before the usual places. It knows the uploaded agents, and those of `--agents`. */
  findAgent(given: string): Promise<AgentSpec | undefined>;
}

export interface EngineHost extends RunHost {
  readonly server?: Serving;
  /** Set where runs go to Temporal. Its code is loaded at first need. */
  workers?(): Promise<Workers>;
  /** Names the extensions that this program has put in force for a session, which a worker must have too. */
  givenExtensions?(sessionId: string | undefined): Promise<readonly string[]>;
}

export interface FollowOptions extends Watch {
  /** Entries after this `seq` are shown. */
  readonly after: number;
  /** Stop watching another process at this time, in Unix milliseconds. */
  readonly deadline?: number;
}

/** Sees accepted input through: until a stop has been carried out, or the run of any other input has ended or waits. */
export async function follow(
  host: EngineHost,
  sessionId: string,
  row: InboxRow,
  options: FollowOptions,
): Promise<void> {
  const { signal, deadline = Infinity } = options;
  using feed = new Feed(host.store, sessionId, options.after, options.onEvent);
  if (await followOn(host, sessionId, row, { feed, signal, deadline })) return;
  if (!signal?.aborted || options.isGuest) return;
  if (isLetGo(signal)) throw signal.reason;
  const stop = await callOff(host.store, sessionId, row);
  if (stop) await followOn(host, sessionId, stop, { feed, deadline });
}

async function followOn(host: EngineHost, sessionId: string, row: InboxRow, following: Following): Promise<boolean> {
  const workers = await host.workers?.();
  if (!workers || following.signal?.aborted) return followHere(host, sessionId, row, following);
  const { session } = await standingOf(host.store.db, sessionId);
  const settings: Settings = { ...session.settings, ...(row.input.kind === "prompt" && row.input.settings) };
  const job = await workers.jobFor(host, { ...session, settings });
  if (job && row.input.kind !== "stop") return workers.follow(host, job, row, following);
  // A worker has the folder and the hooks, so it is given the first go at a stop. But they may all be busy, or gone.
  const deadline = Math.min(following.deadline, Date.now() + host.store.leaseMs / 2);
  if (job?.hasWorker && (await workers.follow(host, job, row, { ...following, deadline }))) return true;
  return followHere(host, sessionId, row, following);
}

/**
 * Sees a session through until it rests, given its lease. False if it works in the user's folder, and another session is
 * running there.
 */
export async function drive(host: EngineHost, stale: SessionRecord, lease: Lease, watch: Watch): Promise<boolean> {
  const { store } = host;
  const workers = await host.workers?.();
  const job = await workers?.jobFor(host, (await standingOf(store.db, stale.id)).session);
  if (!workers || !job) return driveHere(host, stale, lease, watch);

  const { signal, onEvent } = watch;
  using feed = await Feed.fromNow(store, job.session, onEvent);
  if (await workers.follow(host, job, undefined, { feed, signal, deadline: Infinity }, lease)) return true;
  if (isLetGo(signal)) throw signal?.reason;
  if (!watch.isGuest) await followOn(host, stale.id, await addStop(store.db, stale.id), { feed, deadline: Infinity });
  return true;
}
