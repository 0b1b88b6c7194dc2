import { advise } from "../../core/caller.ts";
import type { Entry } from "../../core/entries.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { checkVeto } from "../../loop/listeners/listeners.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { type PromptOptions, prepareMessage } from "../../runs/input/message.ts";
import { type Choices, changedSettings, checkRunnable } from "../../runs/settings.ts";
import { type Checkpoint, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { planFork } from "../../sandbox/create.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { lastEntry } from "../../store/conversation/threads.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { cancelledByExtension, listenersOf } from "../extensions.ts";
import { sourceOfFiles } from "../files/files-at.ts";
import { currentSandbox } from "../files/files-now.ts";
import { type Cut, findEntry, findMoment, type Moment } from "../find.ts";
import { approximateWarnings } from "../history/approximate.ts";
import { type CreatedSession, type SessionPlan, storeSession } from "./store-session.ts";

export interface ForkOptions extends Choices, Pick<SessionPlan, "along"> {
  /** Where the fork is cut. By default, at the present. */
  readonly cut?: Cut;
  readonly name?: string;
  readonly prompt?: PromptOptions;
  /** The caller has already let the extensions veto the fork. */
  readonly consulted?: boolean;
}

export interface Forked extends CreatedSession, Pick<Moment, "selectedText"> {
  /**
   * The fork has all the files of its moment. Otherwise a notice says what it has, now or when its folder is written.
   */
  readonly isExact: boolean;
}

/** A new session with the conversation and the files of one moment of `source`, which is left as it is. */
export async function forkSession(
  runtime: EngineRuntime,
  source: SessionRecord,
  options: ForkOptions = {},
): Promise<Forked> {
  if (!options.consulted) await checkNotVetoed(runtime, source, options.cut);
  const settings = { ...source.settings, ...(await changedSettings(runtime, source, options)) };
  const message = options.prompt && (await prepareMessage(runtime, options.prompt, settings.agent));
  if (message || options.model !== undefined)
    await checkRunnable(runtime, settings, {
      maxCostUsd: options.prompt?.maxCostUsd,
      session: source,
    });
  const { last, selectedText, ...then } = options.cut
    ? await findMoment(runtime, source, options.cut)
    : await currentMoment(runtime, source);

  const { sandboxId, checkpointId } = sourceOfFiles(runtime, source, then);
  const sandbox = sandboxId ? await openSandbox(runtime, sandboxId) : undefined;
  const checkpoint = checkpointId ?? sandbox?.record.checkpointId;
  const files = sandbox && (await loadCheckpoint(sandbox, checkpoint)); // This refuses if the repository is gone.
  const created = await storeSession(runtime, {
    name: options.name,
    settings,
    message,
    after: last,
    along: options.along,
    // Forks of one session are told apart by what each was asked next.
    title: message || !last ? "" : source.title,
    forkedFrom: { sessionId: source.id, seq: last?.seq ?? 0 },
    branchIn: sandbox?.main.record.repository.gitDir ?? null,
    sandbox: sandbox && checkpoint ? async (target) => planFork(sandbox, checkpoint, target) : undefined,
  });
  if (sandbox?.record.here && sandbox.main.record.repository.gitDir) {
    advise(
      runtime.caller,
      phrase`As with ${option("withChanges")}, all that was uncommitted in your folder then is part of the fork's work.`,
    );
  }
  // A cut before a prompt has that prompt's files, and a cut at an idle session's present has fresh ones.
  const hasFilesOfLast = selectedText === undefined && checkpoint === last?.checkpointId;
  const warnings = [
    ...(hasFilesOfLast ? await approximateWarnings(runtime.store.db, last) : []),
    ...(files ? incompleteWarnings(source, last, files) : []),
  ];
  for (const warning of warnings) runtime.caller.notify(warning);
  const hasOtherFiles = then.elsewhere !== undefined && !then.elsewhere.sandboxId;
  const isWhole = files?.checkouts.every(({ state }) => !state.skipped?.length) ?? false;
  return { ...created, selectedText, isExact: isWhole && warnings.length === 0 && !hasOtherFiles };
}

function incompleteWarnings({ name }: SessionRecord, last: Entry | undefined, { checkouts }: Checkpoint): string[] {
  if (last && !last.checkpointId) return [`No files were kept with that entry, so these are later ones of ${name}.`];
  return checkouts.some(({ state }) => state.partial && !state.fresh)
    ? [
        "That entry's checkpoint does not hold all ignored files, such as installed packages, so the fork's are not of that moment.",
      ]
    : [];
}

/** The last entry and the files as they are now, with edits by hand. During a run, the files are that entry's own. */
export async function currentMoment(runtime: SandboxRuntime, source: SessionRecord): Promise<Moment> {
  const { db, leases } = runtime.store;
  const before = await lastEntry(db, source.threadId);
  if (!source.sandboxId) return { last: before, checkpointId: null };
  const saved = (await currentSandbox(runtime, source)).record.checkpointId;
  const last = await lastEntry(db, source.threadId);
  const isRunning = last?.id !== before?.id || (await leases.holderOf(sessionResource(source.id)));
  return { last, checkpointId: isRunning && last ? last.checkpointId : saved };
}

async function checkNotVetoed(runtime: LoopRuntime, source: SessionRecord, cut: Cut | undefined): Promise<void> {
  const position = cut && "before" in cut ? "before" : "at";
  const entry = cut
    ? await findEntry(runtime, source, "at" in cut ? cut.at : cut.before)
    : await lastEntry(runtime.store.db, source.threadId);
  const { cancelled } = await checkVeto(await listenersOf(runtime, source), "session_before_fork", {
    entryId: entry?.id,
    position,
  });
  if (cancelled) throw cancelledByExtension("fork");
}
