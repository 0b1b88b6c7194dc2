import assert from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { ScopeStack } from "../../core/async/scope-stack.ts";
import { Serial } from "../../core/async/serial.ts";
import { advise, withCaller } from "../../core/caller.ts";
import { toFailure } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { fromOffshoot } from "../../core/repair/wording.ts";
import type { KnownProcess } from "../../exec/processes/signals.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { waitForLease } from "../../sandbox/system/wait-for-lease.ts";
import type { Conversation } from "../../store/conversation/recordings.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { folderResource, type Resource, sessionResource, sharingResource } from "../../store/coordination/resources.ts";
import type { HookEvent } from "../hooks/events.ts";
import { hookTimeoutMs } from "../hooks/protocol.ts";
import type { HookAnswer } from "../hooks/server.ts";
import { Recorder } from "./recorder.ts";

const pollMs = 20;
/** Between turns, and after a failure, the store is asked only this often. */
const idlePollMs = 200;

/** Both agents allow their last hook little more than a second. */
const settleMs = 500;

/** The events after which both agents show a hook's message. */
const shownAfter: ReadonlySet<HookEvent["kind"]> = new Set(["session_start", "prompt", "call_start", "turn_end"]);

/**
 * Keeps a `Recorder` going beside a live agent. It holds the session's lease only while the agent is at work, so that a
 * person can merge or rewind between turns. Nothing that goes wrong here reaches the agent, except as a message.
 */
export class RecorderSupervisor implements AsyncDisposable {
  /** All that the user has to be told, each thing once. */
  readonly notices = new Set<string>();
  /** Resolves when the session has been rewound. From then on nothing is recorded. */
  readonly left: Promise<void>;
  readonly #runtime: SandboxRuntime;
  readonly #sessionId: string;
  readonly #jobs = new Serial();
  readonly #stop = new AbortController();
  readonly #polling: Promise<void>;
  #leave = () => {};
  #hasLeft = false;
  /** A hook has come to nothing because of a failure, and no recorder has stored that yet. */
  #hasMissedHook = false;
  /** When the first job was given since one last succeeded. */
  #waitingSince: number | undefined;
  /** The prompts that recorders which have since failed had seen. The next one skips their rows. */
  readonly #earlierPrompts = new Set<string>();
  #shown = 0;
  #lastEvent: HookEvent["kind"] | undefined;
  #recorder: Recorder | undefined;
  #held: { lease: Lease; scope: ScopeStack; hasFolder: boolean } | undefined;

  constructor(runtime: SandboxRuntime, sessionId: string) {
    // The agent has the terminal, so nothing may be printed.
    this.#runtime = withCaller(runtime, { notify: (text) => void this.notices.add(text), progress() {} });
    this.#sessionId = sessionId;
    this.left = new Promise((resolve) => {
      this.#leave = resolve;
    });
    this.#polling = this.#poll();
  }

  /** Whether any hook has run. */
  get isHeard(): boolean {
    return this.#recorder?.calls.log.isHeard ?? false;
  }

  get isBusy(): boolean {
    return this.#recorder?.isBusy ?? false;
  }

  /** Whether the agent has said that it is closing. One that is gone without that was killed. */
  get hasSessionEnded(): boolean {
    return this.#lastEvent === "session_end";
  }

  /** Waits a moment for the last rows of a turn that has ended. */
  async settle(): Promise<void> {
    for (const deadline = Date.now() + settleMs; this.#recorder?.awaitsRows && Date.now() < deadline; )
      await sleep(pollMs);
  }

  async onHook(event: HookEvent): Promise<HookAnswer> {
    if (this.#stop.signal.aborted) return {};
    if (event.kind !== "call_end" && !event.subagentId) this.#lastEvent = event.kind;
    if (Date.now() - (this.#waitingSince ?? Infinity) >= hookTimeoutMs) this.#skipHook();
    else await this.#record((recorder) => recorder.onHook(event), { isHook: true });
    if (this.#hasLeft && (event.kind === "prompt" || event.kind === "call_start"))
      return { decision: "block", reason: "The session has just been rewound, so this conversation does not go on." };
    if (!shownAfter.has(event.kind) || event.subagentId) return {};
    const unshown = [...this.notices].slice(this.#shown).join(" ");
    this.#shown = this.notices.size;
    const news = event.kind === "prompt" ? this.#recorder?.thread.news.splice(0).map(fromOffshoot).join("\n") : "";
    return {
      ...(unshown && { systemMessage: `Offshoot: ${unshown}` }),
      ...(news && { hookSpecificOutput: { hookEventName: "UserPromptSubmit", additionalContext: news } }),
    };
  }

  /** A recorder that has been stuck for as long as a hook waits must not cost the agent that time at every step. */
  #skipHook(): void {
    this.#hasMissedHook = true;
    this.notices.add("The recorder is stuck, so the agent does not wait for it, and these steps are approximate.");
  }

  /** Resolves once the transcript has been read as far as it goes. */
  sync(): Promise<void> {
    return this.#record((recorder) => recorder.sync());
  }

  /** What the user has sent, as they typed it. */
  get prompts(): ReadonlySet<string> {
    return new Set([...this.#earlierPrompts, ...(this.#recorder?.transcript.prompts ?? [])]);
  }

  /** Names the agent's process, for an agent whose hooks do not. */
  setProcess(process: KnownProcess): Promise<void> {
    return this.#record(async ({ thread }) => {
      if (thread.recording.open) thread.recording.open.process ??= process;
      await thread.save();
    });
  }

  /** Follows a transcript that no hook has named. */
  follow(conversation: Conversation): Promise<void> {
    return this.#record((recorder) => recorder.transcript.follow(conversation, { mayHavePast: false }));
  }

  /** Records the rest, once the agent is gone. */
  async finish(how: { wasKilled: boolean }): Promise<void> {
    this.#stop.abort();
    await this.#polling;
    await this.#record((recorder) => recorder.finish(how), { evenIfLeft: true });
  }

  async #poll(): Promise<void> {
    const { signal } = this.#stop;
    while (!signal.aborted && !this.#hasLeft) {
      const recorder = this.#recorder;
      if (!recorder || recorder.isBusy || recorder.transcript.hasUnreadRows || this.#held) await this.sync();
      else await this.#jobs.run(() => this.#checkThread()).catch(() => {});
      await sleep(this.#held ? pollMs : idlePollMs, undefined, { signal }).catch(() => {});
    }
  }

  async #checkThread(): Promise<void> {
    const session = await getSession(this.#runtime.store.db, { id: this.#sessionId });
    if (this.#recorder && session?.threadId !== this.#recorder.thread.recording.end.threadId) this.#onLeft();
  }

  #onLeft(): void {
    this.#hasLeft = true;
    this.#leave();
  }

  #record(job: (recorder: Recorder) => Promise<void>, { evenIfLeft = false, isHook = false } = {}): Promise<void> {
    this.#waitingSince ??= Date.now();
    return this.#jobs.run(async () => {
      if (this.#hasLeft && !evenIfLeft) return;
      try {
        const recorder = await this.#hold();
        if (recorder.thread.wasRewound) this.#onLeft();
        if (this.#hasMissedHook) {
          recorder.calls.markGap();
          await recorder.thread.save();
          this.#hasMissedHook = false;
        }
        if (!this.#hasLeft || evenIfLeft) await job(recorder);
        if (this.#hasLeft || !recorder.isBusy) await this.#release();
        this.#waitingSince = undefined;
      } catch (error) {
        for (const prompt of this.prompts) this.#earlierPrompts.add(prompt);
        // The next job starts again from the store, as after a crash, and marks what it has missed as approximate.
        this.#recorder = undefined;
        this.#hasMissedHook ||= isHook;
        await this.#release();
        const { message, hint } = toFailure(error);
        this.notices.add(`Some steps are not being recorded. ${message} ${hint}`);
      }
    });
  }

  async #hold(): Promise<Recorder> {
    const runtime = this.#runtime;
    if (!this.#held) {
      const scope = new ScopeStack();
      const lease = scope.use(await waitForLease(runtime, sessionResource(this.#sessionId), "this session"));
      this.#held = { lease, scope, hasFolder: false };
      await this.#recorder?.thread.hold(lease);
    }
    this.#recorder ??= await Recorder.open(runtime, this.#sessionId, this.#held.lease);
    assert(this.#recorder, "A session is given its recording before it is recorded.");
    await this.#checkFolder(this.#recorder, this.#held);
    return this.#recorder;
  }

  /** Finds out whether another agent is at work in the user's folder too. Neither is kept waiting. */
  async #checkFolder(recorder: Recorder, held: { scope: ScopeStack; hasFolder: boolean }): Promise<void> {
    const { record, folder } = recorder.thread.sandbox;
    if (!record.here || !recorder.isBusy) return;
    const { leases } = this.#runtime.store;
    const sharing = sharingResource(folder);
    const take = async (resource: Resource) => {
      const lease = await leases.tryAcquire(resource);
      return lease !== undefined && Boolean(held.scope.use(lease));
    };
    held.hasFolder ||= await take(folderResource(folder));
    if (!held.hasFolder) await take(sharing);
    const isShared = !held.hasFolder || (!leases.holds(sharing) && (await leases.holderOf(sharing)) !== undefined);
    recorder.calls.isFolderShared = isShared;
    if (!isShared) return;
    for (const call of recorder.calls.running) call.overlapped = true;
    advise(
      this.#runtime.caller,
      phrase`Another agent is at work in ${folder}, so it is not recorded which of the two changed a file, and these steps are approximate. ${action(recorder.agent.name)} gives each a folder of its own.`,
    );
  }

  async #release(): Promise<void> {
    const held = this.#held;
    this.#held = undefined;
    if (this.#recorder) this.#recorder.calls.isFolderShared = false;
    await held?.scope[Symbol.asyncDispose]();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stop.abort();
    await this.#polling;
    await this.#jobs.run(() => this.#release());
  }
}
