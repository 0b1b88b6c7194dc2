import { checkCount, checkOptions, checkType, ensure } from "../app/definitions/check.ts";
import type { CommandOutcome, Content } from "../app/definitions/types.ts";
import { bindScope, type Scope } from "../app/scope.ts";
import type { AllowRule } from "../core/allow/rules.ts";
import { Serial } from "../core/async/serial.ts";
import { type Failure, toFailure } from "../core/errors.ts";
import type { Infer, Schema } from "../core/schema.ts";
import { isObject } from "../core/text/json.ts";
import type { Bisected, BisectOptions } from "../explore/bisect/search.ts";
import { type AgentTrace, agentTraceOf } from "../explore/blame/agent-trace.ts";
import { blameInSession } from "../explore/blame/in-session.ts";
import { type BlameLine, type LineRange, viewBlame } from "../explore/blame/result.ts";
import type { Always } from "../runs/input/always.ts";
import type { Answer } from "../runs/input/send.ts";
import { cancelTimedPrompt, listTimedPrompts, type TimedPrompt } from "../runs/input/timed.ts";
import { RunSuspended } from "../runs/suspended.ts";
import { shutDown } from "../sandbox/shutdown.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { type ListFilesOptions, listFiles, readFileAt } from "../sessions/files/browse.ts";
import { folderOf, runInSession } from "../sessions/files/folder.ts";
import { cutOf, findSession, rewindTargetOf } from "../sessions/find.ts";
import { type Compacted, compactSession } from "../sessions/history/compact.ts";
import { entryViews } from "../sessions/history/read.ts";
import { listAllowRules, revokeAllowRule } from "../sessions/lifecycle/allow-rules.ts";
import { type Archived, archiveSession } from "../sessions/lifecycle/archive.ts";
import { type ContextUse, configureSession, contextUseOf } from "../sessions/lifecycle/configure.ts";
import { forkSession } from "../sessions/lifecycle/fork.ts";
import { labelEntry, renameSession } from "../sessions/lifecycle/naming.ts";
import { type FeedbackOptions, sendFeedback } from "../sessions/pull-requests/feedback.ts";
import { openPullRequest, type PullRequestOptions, type PullRequestResult } from "../sessions/pull-requests/open.ts";
import { type PushOptions, type PushResult, pushSession } from "../sessions/pull-requests/push.ts";
import { pullRequestStatus } from "../sessions/pull-requests/status.ts";
import type { ForEachCheckout } from "../sessions/pull-requests/summary.ts";
import type { RemovalConsent } from "../sessions/removal/consent.ts";
import { type Removed, removeSession } from "../sessions/removal/remove.ts";
import { type RestoreResult, restoreSession } from "../sessions/rewind/restore.ts";
import { type RewindOptions as ModeOptions, type RewindResult, rewindSession } from "../sessions/rewind/rewind.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { listServices, type ServiceOptions, startService } from "../sessions/services/services.ts";
import { type CommitResult, commitSession } from "../sessions/work/commit.ts";
import { type Diff, diffSession } from "../sessions/work/diff.ts";
import type { GateOptions } from "../sessions/work/gate.ts";
import { type MergeOptions, type MergeResult, mergeSession } from "../sessions/work/merge.ts";
import { type DraftOptions, draftMessage, type MessageDraft } from "../sessions/work/messages/draft.ts";
import {
  type ResolveOptions,
  type ResolveResult,
  resolveConflicts,
  type TextResolution,
} from "../sessions/work/resolve.ts";
import { type SyncOptions, type SyncResult, syncSession } from "../sessions/work/sync.ts";
import { childrenOf, getSession, readSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { sessionResource } from "../store/coordination/resources.ts";
import type { Exported, ExportOptions } from "../transcripts/export.ts";
import type { EntryView } from "../views/entry.ts";
import type { PullRequestView } from "../views/pull-request.ts";
import { type RunResult, resultOf } from "../views/result.ts";
import { type SessionView, viewSession } from "../views/session.ts";
import { type EventOptions, eventsOf, type SessionEvent } from "./events.ts";
import { bisect } from "./explore.ts";
import {
  type AnswerOptions,
  checkRunOptions,
  choicesOf,
  dueAtOf,
  type PromptOptions,
  promptOf,
  type RunOptions,
  rewindOptionsOf,
  runOptionsOf,
  type SendOptions,
  type SessionChoices,
} from "./options.ts";
import { SeenQuestion } from "./seen-question.ts";
import { type Service, serviceOf } from "./service.ts";

/** An entry's `seq`, its id, or a label. */
export type Ref = number | string;

/** How a run came out. `status` tells which of `output`, `question` and `error` it has. */
export type Result<Output = unknown> = Omit<RunResult, "status" | "output"> &
  (
    | { readonly status: "completed"; readonly output: Output }
    | { readonly status: "waiting"; readonly question: EntryView; readonly output?: undefined }
    | { readonly status: "failed"; readonly error: Failure; readonly output?: undefined }
    | {
        readonly status: Exclude<RunResult["status"], "completed" | "waiting" | "failed"> | "suspended";
        readonly output?: undefined;
      }
  );

export interface ForkOptions extends SessionChoices {
  /** The last entry that the fork has. With neither this nor `before`, it is forked as of now. */
  readonly at?: Ref;
  /** A prompt. The fork ends just before it, and has its text as `selectedText`. */
  readonly before?: Ref;
  readonly name?: string;
}

export type RewindOptions = ({ readonly to: Ref } | { readonly before: Ref } | { readonly undo: true }) & ModeOptions;

export type RestoreOptions = { readonly at: Ref } & ModeOptions;

/** A handle on a stored session. It holds no lease and no process, so it needs no closing, and any number may exist. */
export class Session {
  readonly #scope: Scope;
  readonly #reads = new Serial();
  readonly #seen = new SeenQuestion();
  #record: SessionRecord;

  /** @internal */
  constructor(scope: Scope, record: SessionRecord) {
    this.#scope = scope;
    this.#record = record;
    bindScope(this, scope);
  }

  get id(): string {
    return this.#record.id;
  }

  get name(): string {
    return this.#record.name;
  }

  /** A rewind moves the session to another thread. */
  get threadId(): string {
    return this.#record.threadId;
  }

  /** Undefined in a session with no files. */
  get sandboxId(): string | undefined {
    return this.#record.sandboxId ?? undefined;
  }

  /** The session's status, model and usage, as they are now. */
  info(): Promise<SessionView> {
    return this.#with(viewSession);
  }

  /** Changes its model, agent or other choices from now on. Refused while it is running. */
  configure(choices: SessionChoices): Promise<SessionView> {
    return this.#with(async (runtime, session) =>
      configureSession(runtime, session, await choicesOf(runtime, choices)),
    );
  }

  /** How full the model's window is. */
  contextUse(): Promise<ContextUse> {
    return this.#with(contextUseOf);
  }

  /** Sends a prompt, and resolves when its run has ended or waits for a person. A run in progress goes first. */
  prompt<Output extends Schema = Schema>(
    content: Content,
    options: PromptOptions<Output> = {},
  ): Promise<Result<Infer<Output>>> {
    return this.#run(async (runtime, session) => {
      const prompt = () => promptOf(runtime, content, options);
      const submitting = runtime.runs.submit(session, prompt, runOptionsOf(options));
      await submitting.catch(() => shutDownIfIdle(runtime, session));
      return (await submitting).result;
    });
  }

  /** Stores a prompt, and resolves without waiting for its run. `id` is that of its entry. */
  send(content: Content, options: SendOptions = {}): Promise<{ id: string; runId: string }> {
    return this.#with(async (runtime, session) => {
      const { at, ...others } = { ...options };
      const dueAt = dueAtOf(at);
      const prompt = async () => ({ ...(await promptOf(runtime, content, others)), dueAt });
      const row = await runtime.runs.accept(session, prompt);
      if (dueAt === undefined) runtime.runs.attach(session, row, { output: others.output }).detach();
      else (await this.#scope.scheduler()).expect(session.id, row.entryId, dueAt);
      return { id: row.entryId, runId: row.runId };
    });
  }

  /** The prompts that `send` has stored for later, and whose time has not come or found no process. The earliest is first. */
  timedPrompts(): Promise<TimedPrompt[]> {
    return this.#with(listTimedPrompts);
  }

  /** Once this resolves, the prompt will never run. */
  cancelTimedPrompt(id: string): Promise<TimedPrompt> {
    return this.#with((runtime, session) => cancelTimedPrompt(runtime, session, String(id)));
  }

  /** Joins the run in progress, or starts one. Resolves as soon as the message is stored. A run keeps its `runContext`. */
  steer(content: Content, { runContext }: Pick<PromptOptions, "runContext"> = {}): Promise<{ runId: string }> {
    return this.#with(async (runtime, session) => {
      const prompt = async () => ({ ...(await promptOf(runtime, content, { runContext })), steer: true });
      const run = await runtime.runs.submit(session, prompt);
      run.detach();
      this.#seen.forgetUnlessOf(run.row.runId);
      return { runId: run.row.runId };
    });
  }

  /** Continues a run that a crash interrupted. With nothing to resume, it gives the last run's result. */
  resume<Output extends Schema = Schema>(options: RunOptions<Output> = {}): Promise<Result<Infer<Output>>> {
    return this.#run((runtime, session) => {
      checkRunOptions(options);
      return runtime.runs.resume(session, {}, runOptionsOf(options)).result;
    });
  }

  /** Stops its run, in whichever process, and resolves once it has. Queued prompts are handed back as `cancelled`. */
  stop(): Promise<SessionView & { cancelled: readonly string[] }> {
    return this.#with(async (runtime, session) => {
      const { cancelled } = await runtime.runs.stop(session);
      return { ...(await viewSession(runtime, session)), cancelled };
    });
  }

  /** With `always`, later calls of the same kind run unasked in this session. */
  approve<Output extends Schema = Schema>(
    options?: AnswerOptions<Output> & { readonly always?: Always },
  ): Promise<Result<Infer<Output>>> {
    return this.#answer({ kind: "approve", always: options?.always }, options);
  }

  deny<Output extends Schema = Schema>(
    reason?: string,
    options?: AnswerOptions<Output>,
  ): Promise<Result<Infer<Output>>> {
    return this.#answer({ kind: "deny", text: reason }, options);
  }

  answer<Output extends Schema = Schema>(
    text: string,
    options?: AnswerOptions<Output>,
  ): Promise<Result<Infer<Output>>> {
    return this.#answer({ kind: "answer", text }, options);
  }

  /** The rules that approvals with `always` have added, oldest first. */
  allowed(): Promise<AllowRule[]> {
    return this.#with(listAllowRules);
  }

  /** Takes back one of those rules, or all, and gives those that are left. */
  revoke(rule: AllowRule | "all"): Promise<AllowRule[]> {
    return this.#with((runtime, session) => {
      ensure(
        rule === "all" || typeof rule?.tool === "string",
        "That is not a rule.",
        'Pass one of allowed(), or "all".',
      );
      return revokeAllowRule(runtime, session, rule);
    });
  }

  /** Of the entries after the `seq` `after`: the first `limit`, or the last `last`. With `dataUrls`, prompts' files have a `url`. */
  entries(
    range: {
      readonly after?: number;
      readonly limit?: number;
      readonly last?: number;
      readonly dataUrls?: boolean;
    } = {},
  ): Promise<EntryView[]> {
    return this.#with(async (runtime, session) => {
      for (const key of ["after", "limit", "last"] as const) checkCount(key, range[key], 0);
      const entries = await entryViews(runtime, session, range);
      this.#seen.seeEntries(entries);
      return entries;
    });
  }

  /** What happens from now on, until the loop is left, `signal` is aborted, or Offshoot is closed. */
  events(options: EventOptions = {}): AsyncIterableIterator<SessionEvent> {
    this.#scope.checkOpen();
    checkCount("after", options.after, 0);
    return eventsOf(this.#scope, this.id, options, this.#seen);
  }

  /**
   * A new session with the conversation and the files of one moment. This one is not changed, and may be running.
   * `isExact` is false if it lacks some files of that moment, or has later ones; `onNotice` is told which.
   */
  fork(options: ForkOptions = {}): Promise<Session & { readonly selectedText?: string; readonly isExact: boolean }> {
    return this.#with(async (runtime, source) => {
      const { at, before, name } = options;
      const cut = cutOf(at, before);
      const choices = await choicesOf(runtime, options);
      const { session, selectedText, isExact } = await forkSession(runtime, source, { ...choices, cut, name });
      return Object.assign(new Session(this.#scope, session), { selectedText, isExact });
    });
  }

  rewind(options: RewindOptions): Promise<RewindResult> {
    return this.#with((runtime, session) => {
      const destination = rewindTargetOf({ ...options }, "Pass { to }, { before } or { undo: true }.");
      return rewindSession(runtime, session, destination, rewindOptionsOf(options));
    });
  }

  /** Takes only the files back, and tells the model. What they replace stays in the conversation's earlier entries. */
  restore(options: RestoreOptions): Promise<RestoreResult> {
    return this.#with((runtime, session) => {
      ensure(options?.at !== undefined, "A restore needs an entry to go to.", "Pass its seq, id or label as { at }.");
      return restoreSession(runtime, session, options.at, rewindOptionsOf(options));
    });
  }

  /** The paths in its checkpoint, in order. No folder is written. */
  listFiles(options: ListFilesOptions = {}): Promise<string[]> {
    return this.#with((runtime, session) => {
      checkOptions(options, ["at", "under", "ignored"]);
      checkType(options.ignored, "boolean", "ignored must be true or false.", "Leave it out for work files alone.");
      checkType(options.under, "string", "under is not a string.", "Pass a folder's path, such as src.");
      return listFiles(runtime, session, options);
    });
  }

  /** A file of its checkpoint, ignored or not, as of the entry `at` or of now. No folder is written. */
  readFile(path: string, options: { readonly at?: Ref } = {}): Promise<Buffer> {
    return this.#with((runtime, session) => {
      checkOptions(options, ["at"]);
      return readFileAt(runtime, session, path, options.at);
    });
  }

  /** The session's unmerged work; or what has changed `since` an entry; or what turns its files into the `other` session's. */
  diff({
    other,
    at,
    since,
  }: {
    readonly other?: Session | string;
    readonly at?: Ref;
    readonly since?: Ref;
  } = {}): Promise<Diff> {
    return this.#with(async (runtime, session) => {
      const theirs =
        other === undefined ? undefined : await findSession(runtime, typeof other === "string" ? other : other.id);
      return diffSession(runtime, session, { other: theirs, at, since });
    });
  }

  /** Finds the first entry after which a command fails. The session is left as it is. */
  bisect(options: BisectOptions = {}): Promise<Bisected> {
    return this.#with((_, session) => bisect(this.#scope, session, options));
  }

  /** Has the model draft a message, for a person to read. Nothing is committed, and the conversation stays as it is. */
  draftMessage(options: DraftOptions): Promise<MessageDraft> {
    return this.#with((runtime, session) => draftMessage(runtime, session, options));
  }

  /** The step that wrote each line of a file, whose path is from the top of the session's folder. */
  blame(file: string, { from, to }: LineRange = {}): Promise<BlameLine[]> {
    return this.#with(async (runtime, session) =>
      viewBlame(await blameInSession(runtime, session, String(file), { from, to })),
    );
  }

  /** As `blame`, as a record of the Agent Trace specification. */
  agentTrace(file: string, { from, to }: LineRange = {}): Promise<AgentTrace> {
    return this.#with(async (runtime, session) =>
      agentTraceOf(await blameInSession(runtime, session, String(file), { from, to })),
    );
  }

  commit(options: GateOptions = {}): Promise<CommitResult> {
    return this.#with((runtime, session) => commitSession(runtime, session, options));
  }

  merge(options: MergeOptions = {}): Promise<MergeResult> {
    return this.#with((runtime, session) => mergeSession(runtime, session, options));
  }

  sync(options: SyncOptions = {}): Promise<SyncResult> {
    return this.#with((runtime, session) => syncSession(runtime, session, options));
  }

  push(options: PushOptions = {}): Promise<PushResult> {
    return this.#with((runtime, session) => pushSession(runtime, session, options));
  }

  /** Pushes, and opens the session's pull request or updates the one that it has. */
  openPullRequest(options: PullRequestOptions = {}): Promise<PullRequestResult> {
    return this.#with((runtime, session) => openPullRequest(runtime, session, options));
  }

  /** Asks the forge, and changes nothing there. */
  pullRequestStatus(options: { readonly signal?: AbortSignal } = {}): Promise<ForEachCheckout<PullRequestView>> {
    return this.#with((runtime, session) => pullRequestStatus(runtime, session, options));
  }

  /** Runs the agent on the review comments and failed checks that it has not had. With none, the result is null. */
  sendFeedback({ fromAnyone, signal }: FeedbackOptions = {}): Promise<RunResult | null> {
    return this.#with(async (runtime, session) => {
      const row = await sendFeedback(runtime, session, { fromAnyone, signal });
      const result = row ? await runtime.runs.attach(session, row, { signal }).result : null;
      this.#seen.seeOpen(result?.question);
      return result;
    });
  }

  /** Settles conflicts by taking one side, or one file's by giving its text. */
  resolve(options: ResolveOptions | TextResolution): Promise<ResolveResult> {
    return this.#with((runtime, session) => resolveConflicts(runtime, session, options));
  }

  /** Aborting `signal` rejects, and leaves the conversation as it was. */
  compact(options: { readonly signal?: AbortSignal } = {}): Promise<Compacted> {
    return this.#with((runtime, session) => {
      checkRunOptions(options);
      const signal = AbortSignal.any([this.#scope.signal, ...(options.signal ? [options.signal] : [])]);
      return compactSession(runtime, session, { signal });
    });
  }

  /** The session's folder, which is written first if need be. */
  path(): Promise<string> {
    return this.#with(folderOf);
  }

  /** Runs a shell command of your own in its folder: unconfined, unless the session is strictly isolated. */
  exec(command: string, { timeoutMs }: { readonly timeoutMs?: number } = {}): Promise<CommandOutcome> {
    return this.#with((runtime, session) =>
      runInSession(runtime, session, command, { timeoutMs, signal: this.#scope.signal }),
    );
  }

  /** Starts a server in its folder, confined, and resolves once that listens. Asking again gives the same one. */
  service(options: ServiceOptions = {}): Promise<Service> {
    return this.#with(async (runtime, session) => {
      ensure(isObject(options), "That is not a service's options.", "Pass them as { name, command }.");
      return serviceOf(this.#scope, session, await startService(runtime, session, options, this.#scope.signal));
    });
  }

  /** Its services on this machine, whichever process started them. */
  services(): Promise<Service[]> {
    return this.#with(async (runtime, session) =>
      (await listServices(runtime, session)).map((view) => serviceOf(this.#scope, session, view)),
    );
  }

  label(ref: Ref, text: string): Promise<EntryView> {
    return this.#with((runtime, session) => labelEntry(runtime, session, ref, text));
  }

  rename(name: string): Promise<SessionView> {
    return this.#with((runtime, session) => renameSession(runtime, session, name));
  }

  /** Writes one file that `importSession` restores, checkpoints included; or Markdown, by default for a `.md` file. */
  export(file: string, { format, keepSecrets = false }: ExportOptions = {}): Promise<Exported> {
    return this.#with(async (runtime, session) => {
      const isKnown = format === undefined || format === "offshoot" || format === "markdown";
      ensure(isKnown, `format cannot be '${format}'.`, "Use offshoot or markdown.");
      checkType(keepSecrets, "boolean", "keepSecrets must be true or false.", "Leave it out to replace secrets.");
      const { exportSession } = await import("../transcripts/export.ts");
      return exportSession(runtime, session, String(file), { format, keepSecrets });
    });
  }

  /** The sessions of its subagents, oldest first. */
  children(): Promise<Session[]> {
    return this.#with(async ({ store }, { id }) =>
      (await childrenOf(store.db, id)).map((child) => new Session(this.#scope, child)),
    );
  }

  archive(options: { readonly force?: boolean } = {}): Promise<Archived> {
    return this.#with((runtime, session) => archiveSession(runtime, session, { force: options.force }));
  }

  /** Until the next `gc`, `undoRemove` brings it back. Over unmerged work it rejects with an `UnmergedWorkError`. */
  remove(options: RemovalConsent = {}): Promise<Removed> {
    return this.#with((runtime, session) => removeSession(runtime, session, options));
  }

  /** Other handles and processes change the session too, so its record is read before each operation, and after. */
  #with<Value>(work: (runtime: Runtime, session: SessionRecord) => Promise<Value>): Promise<Value> {
    return this.#scope.run(async (runtime) => {
      // PostgreSQL may answer two reads in either order, and prompts must queue in the order of the calls.
      const session = await this.#reads.run(() => readSession(runtime.store.db, this.id));
      const value = await work(runtime, session);
      this.#record = (await getSession(runtime.store.db, { id: this.id })) ?? session;
      return value;
    });
  }

  /** The supervisor has checked the output against the caller's schema, which the types cannot follow. */
  async #run<Output>(work: (runtime: Runtime, session: SessionRecord) => Promise<RunResult>): Promise<Result<Output>> {
    const result = await this.#with((runtime, session) =>
      work(runtime, session).catch(async (error: unknown) => {
        if (!(error instanceof RunSuspended)) throw error;
        const { session: view, runId, text, usage } = await resultOf(runtime, session, error.runId);
        return { session: view, runId, text, usage, status: "suspended", question: undefined };
      }),
    );
    this.#seen.seeOpen(result.question);
    return result as Result<Output>;
  }

  #answer<Output extends Schema>(answer: Answer, options: AnswerOptions<Output> = {}): Promise<Result<Infer<Output>>> {
    // This is read at the call: by the time that a repeated answer is stored, the first may have led to another question.
    const seenId = this.#seen.id;
    return this.#run(async (runtime, session) => {
      checkRunOptions(options);
      const text = answer.kind === "approve" ? undefined : answer.text;
      checkType(text, "string", "That is not text.", "Pass a string, and options after it.");
      const { questionId = seenId } = options;
      checkType(questionId, "string", "questionId is not a string.", "Pass the id of the result's question.");
      return (await runtime.runs.submit(session, { ...answer, questionId }, runOptionsOf(options))).result;
    });
  }
}

/** A prompt that is refused is a way out too, unless the session has a run of its own to see to that. */
async function shutDownIfIdle(runtime: SandboxRuntime, session: SessionRecord): Promise<void> {
  if (session.closing || (session.settings.shutdown ?? "keep") === "keep") return;
  await using lease = await runtime.store.leases.tryAcquire(sessionResource(session.id));
  if (lease)
    await shutDown(runtime, session).catch((error: unknown) => runtime.caller.notify(toFailure(error).message));
}
