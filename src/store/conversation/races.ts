import type { Selectable } from "kysely";
import type { EndBody, RunLimits } from "../../core/entries.ts";
import type { Failure } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import type { ChangeCounts } from "../board/tasks.ts";
import { markChanged, sessionTopic } from "../coordination/changes.ts";
import { addRow, camelCased, findRow, fromJson, updateRows } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";

/** What a race was started with. It never changes. */
export interface RacePlan extends RunLimits {
  readonly prompt: string;
  readonly check: string;
  /** The limit for each entrant's run and check together. */
  readonly timeoutSeconds: number;
  /** Whether to merge the winner. */
  readonly merge: boolean;
  /** The files that every entrant starts with. */
  readonly checkpointId: string;
  /** A server started the race, so a server resumes it after a crash. */
  readonly isServed?: true;
}

export interface MergedEntrant {
  readonly sessionId: string;
  readonly commit: string | null;
  readonly into: string;
  readonly files: readonly string[];
}

/** The one entrant that has landed. That can happen before the race ends. */
export interface RaceLanding {
  readonly merged: MergedEntrant;
  /** The entrant's files as they landed. Store 10 did not record them. */
  readonly checkpointId?: string;
}

export interface RaceEnding {
  /** The winner by the checks alone. Views leave out an entrant that has changed since. */
  readonly winnerId: string | null;
  /** The race was stopped before every entrant had its result. */
  readonly stopped?: true;
  /** What merging the winner gave, where that was asked for. */
  readonly merged?: MergedEntrant;
  /** Why the winner was not merged, although that was asked for. */
  readonly mergeError?: Failure;
}

export interface RaceRecord extends RacePlan {
  readonly id: string;
  readonly name: string;
  readonly repositoryId: string;
  readonly createdAt: number;
  readonly ending: RaceEnding | null;
  readonly landing?: RaceLanding;
}

export interface CheckResult {
  readonly passed: boolean;
  /** Null if the check was ended before it exited. */
  readonly exitCode: number | null;
  /** Both streams, or their end if they are long. */
  readonly output: string;
}

export interface DiffSize extends ChangeCounts {
  /** How many of the files are binary, if any. They have no lines. */
  readonly binaries?: number;
}

/** How far an entrant has come. Each step adds to it, and is not done again once it has. */
export interface EntrantProgress {
  /** The entrant's prompt, once its session has been created. */
  readonly prompt?: { readonly entryId: string; readonly runId: string };
  /** Time counts only while a process is running the entrant: `spentMs` before `since`, and all of it after. */
  readonly clock?: { readonly spentMs: number; readonly since?: number };
  readonly run?: {
    readonly status: "completed" | EndBody["status"];
    /** The run's last reply. */
    readonly text: string;
    readonly error?: Failure;
    /** The question that the run was stopped for asking. */
    readonly question?: string;
    readonly diff: DiffSize;
    /** The entry that its run ended with, and the files of that moment, which are put back after the check. */
    readonly lastEntryId?: string;
    readonly checkpointId: string;
  };
  readonly verdict?: {
    readonly check: CheckResult | null;
    /** The files that were checked. */
    readonly checkpointId?: string;
    readonly timedOut: boolean;
    readonly error?: Failure;
  };
}

export interface EntrantRecord extends EntrantProgress {
  readonly raceId: string;
  readonly position: number;
  /** Null until its session has been made. The entrant goes when that session does. */
  readonly sessionId: string | null;
  readonly settings: Settings;
}

function toRace({ payload, ending: stored, ...row }: Selectable<Schema["races"]>): RaceRecord {
  const ending: RaceEnding | null = fromJson(stored);
  // In store 10 only the ending said what had landed.
  const landing = ending?.merged?.commit ? { merged: ending.merged } : undefined;
  return { landing, ...(JSON.parse(payload) as RacePlan), ...camelCased(row), ending };
}

export async function getRace(db: Db, id: string): Promise<RaceRecord | undefined> {
  const row = await findRow(db, "races", { id });
  return row && toRace(row);
}

/** The entrant whose sandbox this is, if any. */
export async function entrantIn(db: Db, sandboxId: string) {
  const row = await db
    .selectFrom("sessions")
    .innerJoin("entrants", "entrants.session_id", "sessions.id")
    .select(["race_id", "sessions.id", "sessions.name"])
    .where("sessions.sandbox_id", "=", sandboxId)
    .executeTakeFirst();
  const race = row && (await getRace(db, row.race_id));
  return race && { race, sessionId: row.id, name: row.name };
}

/** It is kept with the plan, which nothing else writes, so that the end of the race cannot overwrite it. */
export async function setRaceLanding(tx: Db, id: string, landing: RaceLanding): Promise<void> {
  const row = await findRow(tx, "races", { id });
  if (row) await updateRows(tx, "races", { id }, { payload: JSON.stringify({ landing, ...JSON.parse(row.payload) }) });
  markChanged(tx, sessionTopic(landing.merged.sessionId));
}

export async function insertRace(tx: Db, { id, name, repositoryId, createdAt, ending: _, ...plan }: RaceRecord) {
  const row = { id, name, repository_id: repositoryId, created_at: createdAt, payload: JSON.stringify(plan) };
  await addRow(tx, "races", row);
}

export async function endRace(db: Db, id: string, ending: RaceEnding): Promise<void> {
  await updateRows(db, "races", { id }, { ending: JSON.stringify(ending) });
}

/** Forgets the races that have no session left. */
export async function pruneRaces(db: Db): Promise<void> {
  const alive = db.selectFrom("entrants").select("race_id").where("session_id", "is not", null);
  await db.deleteFrom("races").where("id", "not in", alive).execute();
}

export interface RaceFilter {
  /** The race's id or name. */
  readonly called?: string;
  readonly repositoryId?: string;
  /** The session of one of its entrants. */
  readonly sessionId?: string;
  /** The session that its entrants are forks of. */
  readonly sourceId?: string;
  readonly unfinished?: true;
}

/** Lists races, the newest first. A race with no session left is not listed. */
export async function listRaces(db: Db, filter: RaceFilter = {}): Promise<RaceRecord[]> {
  const { called, repositoryId, sessionId, sourceId, unfinished } = filter;
  let theirs = db.selectFrom("entrants").innerJoin("sessions", "sessions.id", "entrants.session_id").select("race_id");
  if (sessionId) theirs = theirs.where("sessions.id", "=", sessionId);
  if (sourceId) theirs = theirs.where("sessions.forked_from_id", "=", sourceId);
  let query = db.selectFrom("races").selectAll().where("id", "in", theirs).orderBy("created_at", "desc");
  if (called !== undefined) query = query.where((is) => is.or([is("id", "=", called), is("name", "=", called)]));
  if (repositoryId) query = query.where("repository_id", "=", repositoryId);
  if (unfinished) query = query.where("ending", "is", null);
  return (await query.execute()).map(toRace);
}

export async function insertEntrant(tx: Db, { raceId, position, sessionId, ...rest }: EntrantRecord): Promise<void> {
  const row = { race_id: raceId, position, session_id: sessionId, payload: JSON.stringify(rest) };
  await addRow(tx, "entrants", row);
}

export async function updateEntrant(db: Db, { raceId, position, sessionId, ...rest }: EntrantRecord): Promise<void> {
  const changes = { session_id: sessionId, payload: JSON.stringify(rest) };
  await updateRows(db, "entrants", { race_id: raceId, position }, changes);
}

/** Lists the entrants in the order in which they were given. */
export async function entrantsOf(db: Db, raceId: string): Promise<EntrantRecord[]> {
  const rows = await db.selectFrom("entrants").selectAll().where("race_id", "=", raceId).orderBy("position").execute();
  return rows.map((row) => ({ ...JSON.parse(row.payload), raceId, position: row.position, sessionId: row.session_id }));
}
