import { setTimeout as sleep } from "node:timers/promises";
import { advise } from "../../core/caller.ts";
import { isInside } from "../../core/paths.ts";
import { clip } from "../../core/text/text.ts";
import { identify, isAlive } from "../../exec/processes/signals.ts";
import type { AgentState } from "../../formats/native.ts";
import { Journal } from "../../loop/journal.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { realPathOf } from "../../sandbox/system/disk.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getRecording } from "../../store/conversation/recordings.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { type HookedAgent, hookedAgents, noHooksNotice } from "../hooks/agents.ts";
import { CallTracker } from "../hooks/call-tracker.ts";
import { asOfSubagent, type HookEvent } from "../hooks/events.ts";
import { EntryWriter } from "./entry-writer.ts";
import { RecordedThread } from "./thread.ts";
import { TranscriptSync } from "./transcript-sync.ts";

/** Claude Code writes its rows about a tenth of a second late. After this long, no more are on their way. */
const transcriptLagMs = 1000;
/** A prompt of which no row has come after this long has been blocked by a hook of the user's. */
const promptLagMs = 10_000;

/**
 * Records an agent that runs by itself. Its hooks give the moments, at which checkpoints are taken, and its transcript
 * gives the words, which can come later. Each step commits all that the recorder knows, so another can take over.
 */
export class Recorder {
  readonly agent: HookedAgent;
  readonly thread: RecordedThread;
  readonly calls: CallTracker;
  readonly transcript: TranscriptSync;
  readonly #writer: EntryWriter;
  /** When the last hook or row came. */
  #activeAt = Date.now();
  /** A hook has told of the turn's end, and of its last words, and the transcript has not. */
  #lastWords: string | undefined;

  private constructor(agent: HookedAgent, thread: RecordedThread, calls: CallTracker) {
    [this.agent, this.thread, this.calls] = [agent, thread, calls];
    this.#writer = new EntryWriter(thread, calls, agent);
    this.transcript = new TranscriptSync(agent.format, thread, this.#writer);
  }

  /** Continues from the session's stored recording. Undefined if it has none. */
  static async open(runtime: SandboxRuntime, sessionId: string, lease: Lease): Promise<Recorder | undefined> {
    const recording = await getRecording(runtime.store.db, sessionId);
    if (!recording) return undefined;
    const agent = hookedAgents[recording.agent];
    const journal = await Journal.open(runtime.store, sessionId, lease);
    const sandbox = await openSandbox(runtime, journal.session.sandboxId ?? "");
    const calls = new CallTracker(sandbox, agent, recording.hooks);
    return new Recorder(agent, new RecordedThread(sandbox, recording, calls, journal, lease), calls);
  }

  /** Whether the agent or a subagent is at work. */
  get isBusy(): boolean {
    return this.awaitsRows || this.#state?.status === "working";
  }

  /** Whether a turn is open, or hooks have told of something that the transcript has yet to. */
  get awaitsRows(): boolean {
    const { calls, prompts } = this.calls.log;
    const awaitsPrompt = prompts.some(({ at }) => Date.now() - at < promptLagMs);
    return this.thread.isInTurn || awaitsPrompt || calls.length > 0 || this.#lastWords !== undefined;
  }

  get #state(): AgentState | undefined {
    const { recording, sandbox } = this.thread;
    const pid = recording.open?.process?.pid;
    return pid === undefined ? undefined : this.agent.format.stateOf?.(pid, sandbox.runtime.caller.env);
  }

  async onHook(given: HookEvent): Promise<void> {
    const isAside = !given.subagentId && this.agent.format.isAside?.(given.conversation.path);
    const event = isAside ? asOfSubagent(given) : given;
    const { recording, sandbox } = this.thread;
    const { notify } = sandbox.runtime.caller;
    if (await this.#isOfAnotherAgent(event)) return;
    // A hook that the agent does not wait for can outlive it, and then has another parent.
    if (recording.open && event.kind !== "call_end" && recording.open.process?.pid !== event.pid)
      recording.open.process = await identify(event.pid);
    this.calls.log.isHeard = true;
    if (event.kind === "unknown")
      return notify(`The hook event '${clip(event.name, 40)}' is unknown, and is not recorded.`);

    const startsWork = event.kind === "session_start" || event.kind === "prompt" || event.kind === "call_start";
    if (startsWork && !event.subagentId) await this.transcript.follow(event.conversation, { mayHavePast: true });
    if (startsWork && event.cwd && !isInside(sandbox.folder, realPathOf(event.cwd)))
      notify(`${this.agent.title} is working in ${event.cwd}. Only the files in ${sandbox.folder} are recorded.`);
    await this.sync();
    this.#activeAt = Date.now();
    await this.calls.onHook(event);
    if (!event.subagentId) await this.#onTurnEvent(event);
    await this.thread.save();
  }

  /** An agent that this one has started inherits its environment, and so its recorder. Its work is that of a call. */
  async #isOfAnotherAgent({ pid, conversation }: HookEvent): Promise<boolean> {
    const { open, conversation: ours, hooks } = this.thread.recording;
    if (!hooks.isHeard || !open?.process || open.process.pid === pid || conversation.id === ours?.id) return false;
    return isAlive(open.process);
  }

  async #onTurnEvent(event: HookEvent): Promise<void> {
    const { prompts } = this.calls.log;
    // A hook of the user's can send the agent back to work after its turn's end.
    if (event.kind === "call_start") this.#lastWords = undefined;
    if (event.kind === "turn_end" && (this.thread.isInTurn || prompts.length > 0)) this.#lastWords = event.text;
    if (event.kind !== "prompt") return;
    this.transcript.prompts.add(event.text.trim());
    // The last turn's rows must come first.
    for (; this.#lastWords !== undefined; await this.sync()) await sleep(10);
    const checkpointId = await this.calls.saveEdits();
    this.calls.log.prompts.push({ text: await this.thread.masked(event.text), at: event.sentAt, checkpointId });
  }

  /** Writes the entries for the transcript's new rows, and for whatever it has become clear that no row will tell of. */
  async sync({ toEnd = false } = {}): Promise<void> {
    const [now, state] = [Date.now(), this.#state];
    if (state?.status === "asking") await this.calls.whileAsking(now);
    if (this.transcript.hasUnreadRows) this.#activeAt = now;
    const isQuiet = now - this.#activeAt > transcriptLagMs;
    const isTurnOver = this.#lastWords !== undefined;
    const hasReplied = isTurnOver || (!this.agent.marksReplyEnd && this.calls.running.length > 0);
    await this.transcript.read({ toEnd: toEnd || (isQuiet && hasReplied), isTurnOver });

    if (!this.thread.isInTurn && this.calls.log.prompts.length === 0) this.#lastWords = undefined;
    if (this.#lastWords !== undefined && (isQuiet || toEnd)) await this.#endTurnFromHooks(this.#lastWords);
    else if (isQuiet && !this.transcript.hasUnreadRows) await this.#settle(state);
  }

  /** The turn is over, and the transcript does not have all of it. */
  async #endTurnFromHooks(lastWords: string): Promise<void> {
    this.#lastWords = undefined;
    const { sandbox, recording } = this.thread;
    const isMissing = !this.transcript.hasRows;
    if (isMissing)
      sandbox.runtime.caller.notify(
        `${this.agent.title} keeps no transcript, so its reasoning and its calls' output are not recorded.`,
      );
    if (await this.#writer.writeUnread({ withPrompt: isMissing })) recording.isAhead = true;
    await this.#writer.endRun(isMissing ? lastWords : "");
    await this.thread.save();
  }

  /** Deals with what leaves no row: Esc before a reply's first word, a blocked prompt, a subagent's work between turns. */
  async #settle(state: AgentState | undefined): Promise<void> {
    const { log } = this.calls;
    const isIdle = state?.status === "idle" && state.since >= this.#activeAt - transcriptLagMs;
    if (this.thread.isInTurn) return isIdle ? this.#writer.endRun() : undefined;
    const prompt = log.prompts.at(-1);
    const isOverdue = prompt && this.transcript.hasRows && Date.now() - prompt.at > promptLagMs - transcriptLagMs;
    if (prompt && !isIdle && !isOverdue) return;
    if ((!prompt && log.calls.length === 0) || this.calls.running.length > 0) return;
    await this.#writer.writeUnread();
    await this.thread.save();
  }

  /**
   * Records the rest, once the agent is gone. If it `wasKilled`, its run stays open, as any does after a crash, and what
   * its calls left may be mixed with later edits.
   */
  async finish({ wasKilled }: { wasKilled: boolean }): Promise<void> {
    const { recording, sandbox } = this.thread;
    if (!this.thread.wasRewound) {
      await this.calls.end(this.calls.running, { wasCutOff: wasKilled });
      await this.transcript.followLatestFile();
      await this.sync({ toEnd: true });
      const wasInCall = this.thread.journal.state.openCalls.length > 0;
      await this.#writer.closeCalls();
      const wroteUnread = await this.#writer.writeUnread({ withPrompt: wasKilled });
      // The agent must learn what its own transcript does not say.
      if (wroteUnread || wasInCall || this.thread.news.length > 0) recording.isAhead = true;
      if (!wasKilled) await this.#writer.endRun();
    }
    if (!this.calls.log.isHeard && this.transcript.prompts.size > 0)
      advise(sandbox.runtime.caller, noHooksNotice(this.agent));
    recording.open = undefined;
    await this.thread.save();
  }
}
