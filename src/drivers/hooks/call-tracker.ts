import { resolve } from "node:path";
import type { ToolCall } from "../../core/entries.ts";
import { combineChanges, type FileChanges, noChanges } from "../../core/file-changes.ts";
import { getString } from "../../core/text/json.ts";
import { clip } from "../../core/text/text.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { type CaptureOptions, save } from "../../sandbox/checkpoints/capture/capture.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import { realPathOf } from "../../sandbox/system/disk.ts";
import type { HookedCall, HookLog } from "../../store/conversation/recordings.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";
import { canWrite, type HookedAgent } from "./agents.ts";
import { editsBefore } from "./earlier-edits.ts";
import type { HookEvent } from "./events.ts";
import { hookTimeoutMs } from "./protocol.ts";

const maxInputChars = 16_000;

/** A question can stay open for hours, so looking for edits meanwhile takes at most a twentieth of the time. */
const [minLookGapMs, lookGapRatio] = [250, 20];

/** The tools that write only the file that they name. */
const fileTools = /^(?:Write|Edit|MultiEdit|NotebookEdit)$/;

/** What some calls did to the files. */
export interface CallFiles {
  /** Whether a hook told of any of the calls. */
  readonly wasHooked: boolean;
  /** Whether a hook told that the call itself, and not only a part of it, ran to its end. */
  readonly hasFinished?: boolean;
  /** The checkpoint from before the last of them. */
  readonly before?: string;
  readonly checkpointId?: string;
  readonly changes: FileChanges;
  readonly approximate?: true;
}

/**
 * Takes the checkpoints around an agent's calls, while its hooks keep it waiting, and keeps them until the calls' results
 * are known. All that it knows is in `log`. Its methods must be called one at a time.
 */
export class CallTracker {
  /** Set while another agent is at work in the same folder. */
  isFolderShared = false;
  readonly log: HookLog;
  readonly #sandbox: Sandbox;
  readonly #agent: HookedAgent;
  /** When the latest scan of the whole folder began. */
  #scannedAt = 0;
  #nextLookAt = 0;
  /** Set from when hooks are found to have been missed, until a call other than those then running has ended. */
  #gap: { readonly running: readonly HookedCall[] } | undefined;

  constructor(sandbox: Sandbox, agent: HookedAgent, log: HookLog) {
    [this.#sandbox, this.#agent, this.log] = [sandbox, agent, log];
  }

  get running(): HookedCall[] {
    return this.log.calls.filter((call) => !call.after);
  }

  /** Whether something other than the calls that are running may be changing the files. */
  get #hasOtherWriters(): boolean {
    return this.isFolderShared || Boolean(this.log.unfinished?.length) || this.#gap !== undefined;
  }

  /** The agent has gone on without waiting for checkpoints, so those around that time may hold any call's work. */
  markGap(): void {
    this.#gap = { running: this.running };
    for (const call of this.log.calls) if (!call.hasFinished) call.overlapped = true;
  }

  /** Whether a hook should have told of this call, which has run, and none has. */
  hasMissed({ id, name }: Pick<ToolCall, "id" | "name">): boolean {
    const { isHeard = false, calls } = this.log;
    return isHeard && this.#agent.hookedTools.test(name) && !calls.some((call) => call.id === id);
  }

  async onHook(event: HookEvent): Promise<void> {
    const { log } = this;
    const ofSameAgent = this.running.filter(({ subagentId }) => subagentId === event.subagentId);
    switch (event.kind) {
      case "call_start":
        return this.#start(event, this.#agent.writesInTurn ? ofSameAgent : []);
      case "question":
        for (const call of ofSameAgent) call.wasAsked = true;
        return;
      case "call_end":
        // A command that outlasted its call ends within a later one, whose checkpoint has the last of its work.
        log.unfinished = log.unfinished?.filter((id) => !event.ids.includes(id));
        return this.#finish(this.running.filter(({ id }) => event.ids.includes(id)));
      case "turn_end":
        log.unfinished = undefined;
        return this.#finish(ofSameAgent);
      case "subagent_end":
        return event.subagentId ? this.#finish(ofSameAgent) : undefined;
      case "prompt":
        // The last turn's results have been given their checkpoints.
        if (this.log.calls.length === 0) this.#gap = undefined;
        return;
      case "session_start":
      case "session_end":
      case "unknown":
        return;
    }
  }

  /** Saves what was changed while no call ran. Undefined if one is running. */
  async saveEdits(): Promise<string | undefined> {
    return this.running.length > 0 ? undefined : (await this.#save({ author: "outside" })).checkpointId;
  }

  async #start({ call, cwd, sentAt }: HookEvent & { kind: "call_start" }, earlier: readonly HookedCall[]) {
    // An agent that has the hooks from two of its settings runs them twice.
    if (this.log.calls.some(({ id }) => id === call.id) || !canWrite(this.#agent, call.name)) return;
    const { runtime, record } = this.#sandbox;
    await this.#finish(earlier);
    const path = getString(call.args, "file_path") ?? getString(call.args, "notebook_path");
    const paths = path && fileTools.test(call.name) ? [realPathOf(resolve(cwd, path))] : undefined;
    const others = this.running;
    // In the user's own folder, what they have changed since the last call must not be attributed to this one.
    if (others.length === 0 && (paths || (record.here && !this.#hasOtherWriters))) await this.#save({ paths });
    const secrets = (await SecretTracker.of(this.#sandbox)).current();
    const started: HookedCall = {
      id: call.id,
      name: call.name,
      input: clip(JSON.stringify(secrets.maskJson(call.args ?? {})), maxInputChars),
      subagentId: call.subagentId,
      // In Codex's code mode, a script makes the calls.
      isNested: call.subagentId !== undefined || call.id.startsWith("exec-"),
      paths,
      startedAt: sentAt,
      before: this.#keep(await currentCheckpointId(runtime.store.db, record.id)),
    };
    this.log.calls.push(started);
    const hasNotWaited = Date.now() - sentAt > hookTimeoutMs;
    if (others.length > 0 || hasNotWaited || this.#hasOtherWriters)
      for (const each of this.running) each.overlapped = true;
  }

  #finish(calls: readonly HookedCall[]): Promise<void> {
    for (const call of calls) call.hasFinished = true;
    return this.end(calls);
  }

  /** Takes the checkpoint after these calls. `wasCutOff` means that they ended some time ago. */
  async end(calls: readonly HookedCall[], { wasCutOff = false } = {}): Promise<void> {
    for (const call of calls) {
      const { here } = this.#sandbox.record;
      if (call.waitedUntil && !call.overlapped) await this.#saveEditsDuringQuestion(call, call.waitedUntil);
      const paths = here ? call.paths : undefined;
      const mayHoldEdits = here && !paths && (this.#hasOtherWriters || (call.wasAsked && !call.waitedUntil));
      const author = wasCutOff || mayHoldEdits ? "unknown" : "session";
      call.after = await this.#save({ paths, author }, call.overlapped ? undefined : call.before);
      if (mayHoldEdits || this.isFolderShared) call.overlapped = true;
      if (!paths && !this.#gap?.running.includes(call)) this.#gap = undefined;
    }
  }

  /** Call this often while the agent is seen to ask its user whether a call may run. */
  async whileAsking(at: number): Promise<void> {
    for (const call of this.running.filter(({ wasAsked }) => wasAsked)) {
      call.waitedUntil = at;
      if (call.overlapped || !this.#sandbox.record.here || at < this.#nextLookAt) continue;
      // A deleted file has no time, so afterwards it could not be told from one that the call deleted.
      await this.#saveEditsDuringQuestion(call, at);
      this.#nextLookAt = Date.now() + Math.max(minLookGapMs, (Date.now() - at) * lookGapRatio);
    }
  }

  /** A user can take minutes to allow a call, and edit files meanwhile. */
  async #saveEditsDuringQuestion(call: HookedCall, until: number): Promise<void> {
    const paths = await editsBefore(await openSandbox(this.#sandbox.runtime, this.#sandbox.record.id), until);
    if (paths.length > 0) call.before = (await this.#save({ paths })).checkpointId;
  }

  /**
   * Hands over what a call did, now that it has a result, made at the time `at`. `isLast` says that no other call of its
   * reply is open, so that what a script has left running is this call's.
   */
  async takeFiles(
    { id, name }: Pick<ToolCall, "id" | "name">,
    { at, isLast, failed }: { at: number; isLast: boolean; failed: boolean },
  ): Promise<CallFiles> {
    const { subagentTools, readingTools, hookedTools } = this.#agent;
    const isPart = (call: HookedCall) =>
      call.isNested &&
      call.startedAt <= at &&
      (call.subagentId ? subagentTools.test(name) && Boolean(call.after) : Boolean(call.after) || isLast);
    const calls = this.log.calls.filter((call) => call.id === id || isPart(call));
    const running = calls.filter((call) => !call.after);
    // Where a hook tells of each call's end, a result without that is of a command that has been left running.
    const left = this.#agent.writesInTurn || failed ? [] : running.filter((call) => call.name === "Bash");
    await this.end(running);
    this.log.unfinished = [...(this.log.unfinished ?? []), ...left.map((call) => call.id)];
    if (calls.length > 0) return this.#take(calls);

    const wasMissed = !this.log.isHeard || (hookedTools.test(name) && (!failed || this.#gap !== undefined));
    const approximate = wasMissed || undefined;
    if (readingTools.test(name)) return { wasHooked: false, changes: noChanges };
    // The files have moved on, and a later call's checkpoint will have whatever this one did.
    if (this.log.calls.length > 0 || at < this.#scannedAt) return { wasHooked: false, changes: noChanges, approximate };
    const isOurs = !wasMissed && !this.isFolderShared && !(failed && hookedTools.test(name));
    const { checkpointId, ...changes } = await this.#save({ author: isOurs ? "session" : "unknown" });
    return { wasHooked: false, checkpointId, changes, approximate };
  }

  /** Hands over the calls that had ended by the time `at` and that `belong` says have no result to wait for. */
  takeStrays(at: number, belong: (call: HookedCall) => boolean): CallFiles {
    return this.#take(this.log.calls.filter((call) => call.after && call.startedAt <= at && belong(call)));
  }

  #take(calls: readonly HookedCall[]): CallFiles {
    this.log.calls = this.log.calls.filter((call) => !calls.includes(call));
    const latest = (ids: readonly (string | undefined)[]) => this.log.checkpoints.findLast((id) => ids.includes(id));
    const isMixed = new Set(calls.map(({ subagentId }) => subagentId)).size > 1;
    // Calls that overlapped only each other are, together, exact.
    const isApart =
      calls.length > 1 && !isMixed && !this.isFolderShared && !this.log.calls.some((call) => call.overlapped);
    return {
      wasHooked: calls.length > 0,
      hasFinished: calls.some((call) => !call.isNested && call.hasFinished),
      before: latest(calls.map(({ before }) => before)),
      checkpointId: latest(calls.map(({ after }) => after?.checkpointId)),
      changes: combineChanges(calls.flatMap(({ after }) => after ?? [])),
      approximate: isMixed || (!isApart && calls.some(({ overlapped }) => overlapped)) || undefined,
    };
  }

  /** The checkpoint, unless an entry names it or a later one. */
  ifUnnamed(checkpointId: string | undefined): string | undefined {
    return this.log.checkpoints.find((each) => each === checkpointId);
  }

  /** Call this for the checkpoint of each entry. It keeps later entries from naming an earlier one. */
  markNamed(checkpointId: string): void {
    this.log.checkpoints.splice(0, this.log.checkpoints.indexOf(checkpointId) + 1);
  }

  async #save(options: CaptureOptions, since?: string): Promise<NonNullable<HookedCall["after"]>> {
    await using lock = await lockSandbox(this.#sandbox.runtime, this.#sandbox.record.id);
    const { hasFolder, folder, runtime } = lock.sandbox;
    if (!hasFolder) runtime.caller.notify(`${folder} is gone. The session keeps the files as they last were.`);
    const before = await loadCheckpoint(lock.sandbox, since);
    if (!options.paths) this.#scannedAt = Date.now();
    const now = await save(lock, options);
    (await SecretTracker.of(lock.sandbox)).see(now);
    return { checkpointId: this.#keep(now.id), ...changesBetween(lock.sandbox, before, now) };
  }

  #keep(checkpointId: string): string {
    if (this.log.checkpoints.at(-1) !== checkpointId) this.log.checkpoints.push(checkpointId);
    return checkpointId;
  }
}
