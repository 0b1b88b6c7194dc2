// A race as every surface shows it. These shapes are public: fields are added, never changed.
import { type Failure, failureFor } from "../../core/errors.ts";
import type { Reader } from "../../core/hints/phrase.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import {
  type CheckResult,
  type DiffSize,
  type EntrantRecord,
  entrantsOf,
  type RaceEnding,
  type RaceRecord,
} from "../../store/conversation/races.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { raceResource } from "../../store/coordination/resources.ts";
import type { RunResult } from "../../views/result.ts";
import { type SessionView, viewSessions } from "../../views/session.ts";
import { spentBeforeCrash } from "./entrant.ts";
import { hasChangedSinceCheck, winnerOf } from "./standing.ts";

export interface EntrantView {
  readonly session: SessionView;
  /** How the entrant's run ended, or until there is a verdict, what it is doing. */
  readonly status: Exclude<RunResult["status"], "waiting"> | "running" | "checking" | "interrupted";
  /** Whether the run completed and the check then exited with 0, all within the time limit. */
  readonly passed: boolean;
  readonly timedOut: boolean;
  /** Its work is no longer what `passed`, `check` and `diff` describe, so it cannot be the winner. */
  readonly changedSinceCheck: boolean;
  /** Null unless the check was run. */
  readonly check: CheckResult | null;
  /** The entrant's own changes. Null until its run has ended. */
  readonly diff: DiffSize | null;
  /** The entry of the prompt, from which `diff` is measured. */
  readonly promptId: string;
  readonly durationMs: number;
  /** The entrant's last reply. */
  readonly text: string;
  /** The question that the entrant asked a person, for which it was stopped. */
  readonly question?: string;
  readonly error?: Failure;
}

export interface RaceView extends Pick<RaceEnding, "merged" | "mergeError"> {
  readonly id: string;
  readonly name: string;
  /** `stopped` means that the race was called off, and `interrupted` that no live process is finishing it. */
  readonly status: "running" | "interrupted" | "completed" | "stopped";
  readonly prompt: string;
  readonly check: string;
  readonly timeoutSeconds: number;
  /** The time in ISO 8601. */
  readonly createdAt: string;
  /** The winning session's id. Null until the end, and unless one changed something, passed, and is still as it passed. */
  readonly winner: string | null;
  /** The entrants, in the order given. */
  readonly entrants: readonly EntrantView[];
}

/** A list is `brief`: it scans no folder for edits by hand, and goes by each entrant's last checkpoint. */
export async function viewRace(runtime: SandboxRuntime, race: RaceRecord, { brief = false } = {}): Promise<RaceView> {
  const { db, leases } = runtime.store;
  const { id, name, prompt, check, timeoutSeconds, ending, landing } = race;
  const isLive = !ending && Boolean(await leases.holderOf(raceResource(id)));
  const withSessions: [EntrantRecord, SessionRecord][] = [];
  for (const entrant of await entrantsOf(db, id)) {
    const session = entrant.sessionId && (await getSession(db, { id: entrant.sessionId }));
    if (session) withSessions.push([entrant, session]);
  }
  const records = withSessions.map(([, session]) => session);
  const sessions = await viewSessions(runtime, records);
  const changed: boolean[] = [];
  for (const each of withSessions)
    changed.push(await hasChangedSinceCheck(runtime, race, each, { scans: !brief && Boolean(ending) }));
  const winner = ending && winnerOf(withSessions.flatMap(([entrant], index) => (changed[index] ? [] : entrant)));
  return {
    id,
    name,
    prompt,
    check,
    timeoutSeconds,
    createdAt: new Date(race.createdAt).toISOString(),
    status: ending ? (ending.stopped ? "stopped" : "completed") : isLive ? "running" : "interrupted",
    winner: winner?.sessionId ?? null,
    entrants: withSessions.map(([entrant, record], index) => ({
      session: sessions[index] as SessionView,
      ...viewEntrant(entrant, record, isLive, runtime.caller),
      changedSinceCheck: changed[index] ?? false,
    })),
    merged: landing?.merged ?? ending?.merged,
    mergeError: landing ? undefined : ending?.mergeError && failureFor(runtime.caller, ending.mergeError),
  };
}

function viewEntrant(
  entrant: EntrantRecord,
  session: SessionRecord,
  isLive: boolean,
  reader: Reader,
): Omit<EntrantView, "session" | "changedSinceCheck"> {
  const { prompt, clock, run, verdict } = entrant;
  const ended = verdict?.error ? "failed" : (run?.status ?? "stopped");
  const error = verdict?.error ?? run?.error;
  const unfinished = !isLive ? "interrupted" : run?.status === "completed" ? "checking" : "running";
  return {
    status: verdict ? ended : unfinished,
    passed: verdict?.check?.passed ?? false,
    timedOut: verdict?.timedOut ?? false,
    check: verdict?.check ?? null,
    diff: run?.diff ?? null,
    promptId: prompt?.entryId ?? "",
    durationMs: isLive && clock?.since ? clock.spentMs + Date.now() - clock.since : spentBeforeCrash(entrant, session),
    text: run?.text ?? "",
    question: run?.question,
    error: error && failureFor(reader, error),
  };
}
