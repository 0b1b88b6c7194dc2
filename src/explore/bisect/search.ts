// A binary search over a session's checkpoints, for the step at which a check started to fail.
import { crashPoint } from "../../core/crash-point.ts";
import type { Entry } from "../../core/entries.ts";
import { badInput, OffshootError } from "../../core/errors.ts";
import { hasChanges } from "../../core/file-changes.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { previewCheckpoint } from "../../sandbox/checkpoints/capture/capture.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { type EntryRef, findEntry, sandboxIdOf } from "../../sessions/find.ts";
import { type Diff, diffSession } from "../../sessions/work/diff.ts";
import type { CheckResult } from "../../store/conversation/races.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt, readEntries } from "../../store/conversation/threads.ts";
import { readCheckpointChain } from "../../store/files/checkpoints.ts";
import { type EntryView, viewEntry } from "../../views/entry.ts";
import { checkCommandOf, resetTo, runCheck, timeoutOf } from "../check-command.ts";
import { detached, makeScratch } from "./scratch.ts";

export interface BisectCheck extends CheckResult {
  /** The entry whose files were checked. */
  readonly seq: number;
}

export interface BisectOptions {
  /** The check's command. The default is the config's. */
  readonly check?: string;
  /** The time limit for each check. A check that runs out of time has failed. */
  readonly timeoutSeconds?: number;
  /** Starts at this entry's files, in place of the session's first. */
  readonly since?: EntryRef;
  /** Ends at this entry's files, in place of the session's last. */
  readonly at?: EntryRef;
  /** Ends the search with the error `cancelled`. */
  readonly signal?: AbortSignal;
  /** Is called after each check, with the most checks that can follow. */
  onCheck?(check: BisectCheck, mostLeft: number): void;
}

export type Bisected = { readonly checks: readonly BisectCheck[]; readonly message: string } & (
  | {
      readonly outcome: "found";
      /** The check passes before this entry, and fails after it. */
      readonly entry: EntryView;
      /** The entry to fork at, for the moment before. */
      readonly before: EntryView;
      readonly diff: Diff;
    }
  | { readonly outcome: "fails_at_start" | "passes_at_end"; readonly entry: null }
);

/** An entry whose files differ from those of the entry before it. */
interface Step {
  readonly entry: Entry;
  readonly before: Entry | undefined;
  readonly checkpointId: string;
}

export interface BisectPlan {
  readonly session: SessionRecord;
  readonly source: Sandbox;
  readonly command: string;
  readonly timeoutMs: number;
  readonly steps: readonly Step[];
  /** The `seq` of each end that the caller chose. */
  readonly since?: number;
  readonly at?: number;
}

/** The search only reads the session, so the session may be running. */
export async function bisectSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: BisectOptions = {},
): Promise<Bisected> {
  return runBisect(runtime, await planBisect(runtime, session, options), options);
}

/** Refuses whatever can be refused before a check has run. */
export async function planBisect(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: BisectOptions,
): Promise<BisectPlan> {
  const timeoutMs = timeoutOf(options.timeoutSeconds) * 1000;
  const source = await openSandbox(runtime, sandboxIdOf(session));
  const command = await checkCommandOf(runtime, source.main.record.repository.path, options.check);
  const [since, at] = [await seqOf(runtime, session, options.since), await seqOf(runtime, session, options.at)];
  if (since !== undefined && at !== undefined && since >= at)
    throw badInput(`Entry ${since} is not before entry ${at}.`, "Start the search at the earlier one.");
  return { session, source, command, timeoutMs, since, at, steps: await stepsOf(session, source, since, at) };
}

async function seqOf(runtime: SandboxRuntime, session: SessionRecord, ref: EntryRef | undefined) {
  if (ref === undefined) return undefined;
  const { id, seq } = await findEntry(runtime, session, ref);
  if ((await entryAt(runtime.store.db, session.threadId, seq))?.id === id) return seq;
  throw badInput(`A rewind has left entry ${seq} behind.`, "Fork at it, and search the fork.");
}

/** One check for each end, and one for each halving of the steps between. */
export const mostChecksOf = ({ steps }: BisectPlan): number =>
  steps.length === 1 ? 1 : 2 + Math.ceil(Math.log2(steps.length - 1));

export async function runBisect(
  runtime: SandboxRuntime,
  { session, source, command, timeoutMs, steps, since, at }: BisectPlan,
  options: Pick<BisectOptions, "signal" | "onCheck">,
): Promise<Bisected> {
  const { signal } = options;
  const stepAt = (index: number) => steps[index] as Step;

  await using scratch = await makeScratch(runtime, source, stepAt(0).checkpointId);
  const checks: BisectCheck[] = [];
  // The check is known, or yet to be shown, to pass at `good` and to fail at `bad`.
  let [good, bad] = [0, steps.length - 1];
  async function passesAt(index: number): Promise<boolean> {
    const { entry, checkpointId } = stepAt(index);
    if (index > 0) await resetTo(scratch.lock, await detached(source, checkpointId), entry.createdAt);
    const result = await runCheck(scratch.lock, session, command, { timeoutMs, signal }).catch((error: unknown) => {
      if (!signal?.aborted) throw error;
    });
    if (!result || signal?.aborted)
      throw new OffshootError("cancelled", "The search was stopped.", "Run it again to start over.");
    crashPoint("bisect_checked");
    checks.push({ seq: entry.seq, ...result });
    return result.passed;
  }
  const report = (mostLeft: number) => options.onCheck?.(checks.at(-1) as BisectCheck, mostLeft);
  const halvings = () => Math.ceil(Math.log2(Math.max(1, bad - good)));

  const startsWell = await passesAt(good);
  report(startsWell && bad > good ? halvings() + 1 : 0);
  if (!startsWell) {
    const where = since
      ? `entry ${since} of ${session.name}`
      : `the start of ${session.name}, before it changed anything`;
    const message = `The check already fails at ${where}.`;
    return { outcome: "fails_at_start", entry: null, message, checks };
  }
  const endsWell = bad === good || (await passesAt(bad));
  if (bad > good) report(endsWell ? 0 : halvings());
  if (endsWell) {
    const edits = " Its files were changed after its last entry, and that was not checked.";
    const isEdited = !at && (await isEditedSince(runtime, session, stepAt(bad)));
    const message = `The check passes at ${at ? `entry ${at}` : "the end"} of ${session.name}.${isEdited ? edits : ""}`;
    return { outcome: "passes_at_end", entry: null, message, checks };
  }
  while (bad - good > 1) {
    const middle = Math.floor((good + bad) / 2);
    if (await passesAt(middle)) good = middle;
    else bad = middle;
    report(halvings());
  }

  const { entry, before = entry } = stepAt(bad);
  return {
    outcome: "found",
    entry: viewEntry(entry),
    before: viewEntry(before),
    checks,
    message: `The check first fails after entry ${entry.seq} of ${session.name}.`,
    diff: await diffSession(runtime, session, { at: entry.id, since: before.id }),
  };
}

/** This only previews the folder, so that the session stays as it is. */
async function isEditedSince(runtime: SandboxRuntime, session: SessionRecord, step: Step): Promise<boolean> {
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  const then = await loadCheckpoint(sandbox, step.checkpointId);
  return hasChanges(changesBetween(sandbox, then, await previewCheckpoint(sandbox)));
}

/** The first step is the start. Entries from before the thread moved to this sandbox are left out. */
async function stepsOf(session: SessionRecord, source: Sandbox, since = 1, at?: number): Promise<Step[]> {
  const { db } = source.runtime.store;
  const ours = new Set((await readCheckpointChain(db, source.record.checkpointId)).map(({ id }) => id));
  const steps: Step[] = [];
  let before: Entry | undefined;
  for (const entry of await readEntries(db, session.threadId, { after: since - 1, upTo: at })) {
    const { checkpointId } = entry;
    if (entry.kind === "custom" || !checkpointId || !ours.has(checkpointId)) continue;
    if (checkpointId !== before?.checkpointId) steps.push({ entry, before, checkpointId });
    before = entry;
  }
  if (steps.length > 0) return steps;
  if (since > 1 || at) throw badInput("No files were kept for those entries.", "Search later ones.");
  const hint = phrase`Give it something to do first: ${action("prompt", session.name)}`;
  throw badInput(`${session.name} has no entries, so there is nothing to search.`, hint);
}
