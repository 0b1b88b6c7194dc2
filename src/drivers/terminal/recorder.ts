import { setTimeout as sleep } from "node:timers/promises";
import { advise } from "../../core/caller.ts";
import { isInside } from "../../core/paths.ts";
import { clip } from "../../core/text/text.ts";
import { identify, isAlive } from "../../exec/processes/signals.ts";
import { wordsIn } from "../../formats/fields.ts";
import { Follower } from "../../formats/follower.ts";
import type { Reading } from "../../formats/format.ts";
import type { Jump, Update } from "../../formats/native.ts";
import { Journal } from "../../loop/journal.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import { realPathOf } from "../../sandbox/system/disk.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { type Conversation, getRecording } from "../../store/conversation/recordings.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { type HookedAgent, hookedAgentNamed, noHooksNotice } from "../hooks/agents.ts";
import { CallTracker } from "../hooks/call-tracker.ts";
import { asSubagents, type HookEvent } from "../hooks/events.ts";
import { EntryWriter } from "./entry-writer.ts";
import { RecordedThread } from "./thread.ts";

/** Claude Code writes its rows about a tenth of a second late. After this long, no more are on their way. */
const transcriptLagMs = 1000;

/** What a transcript is to the entries: the one that they came from, a later file of that conversation, or another. */
type Origin = "recorded" | "continued" | "other";

/**
 * Records an agent that runs by itself. Its hooks give the moments, at which checkpoints are taken, and its transcript
 * gives the words, which can come later. Each step commits all that the recorder knows, so another can take over.
 */
export class Recorder {
  readonly agent: HookedAgent;
  readonly thread: RecordedThread;
  readonly calls: CallTracker;
  /** What the user has sent, trimmed, and with no secret masked. */
  readonly prompts = new Set<string>();
  readonly #writer: EntryWriter;
  #follower: Follower | undefined;
  /** Set until the transcript has been compared with the entries. */
  #unmatched: Origin | undefined;
  /** When the last hook or row came. */
  #activeAt = Date.now();
  /** A hook has told of the turn's end, and of its last words, and the transcript has not. */
  #lastWords: string | undefined;

  private constructor(agent: HookedAgent, thread: RecordedThread, calls: CallTracker) {
    [this.agent, this.thread, this.calls] = [agent, thread, calls];
    this.#writer = new EntryWriter(thread, calls, agent);
    if (thread.recording.conversation) this.#read(thread.recording.conversation, "recorded");
  }

  /** Continues from the session's stored recording. Undefined if it has none. */
  static async open(runtime: SandboxRuntime, sessionId: string, lease: Lease): Promise<Recorder | undefined> {
    const recording = await getRecording(runtime.store.db, sessionId);
    const agent = hookedAgentNamed(recording?.agent);
    if (!recording || !agent) return undefined;
    const journal = await Journal.open(runtime.store, sessionId, lease);
    const sandbox = await openSandbox(runtime, journal.session.sandboxId ?? "");
    const calls = new CallTracker(sandbox, agent, recording.hooks);
    return new Recorder(agent, new RecordedThread(sandbox, recording, calls, journal, lease), calls);
  }

  /** Whether the agent is at work, or its transcript has yet to say that it is. */
  get isBusy(): boolean {
    const { calls, prompts } = this.calls.log;
    const awaitsPrompt = prompts.some(({ at }) => Date.now() - at < transcriptLagMs);
    return this.#writer.isOpen || calls.length > 0 || awaitsPrompt || this.#lastWords !== undefined;
  }

  get hasUnreadRows(): boolean {
    return this.#follower?.hasGrown ?? false;
  }

  async onHook(given: HookEvent): Promise<void> {
    const isAside = !given.subagentId && this.agent.format.isAside?.(given.conversation.path);
    const event = isAside ? asSubagents(given) : given;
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
    if (startsWork && !event.subagentId) await this.follow(event.conversation);
    await this.sync();
    this.#activeAt = Date.now();

    if (startsWork && event.cwd && !isInside(sandbox.folder, realPathOf(event.cwd)))
      notify(`${this.agent.title} is working in ${event.cwd}. Only the files in ${sandbox.folder} are recorded.`);
    if (event.kind === "call_start" && !event.subagentId) this.#lastWords = undefined;
    await this.calls.onHook(event);
    if (event.kind === "prompt" && !event.subagentId) await this.#onPrompt(event.text, event.sentAt);
    if (event.kind === "turn_end" && (this.#writer.isOpen || this.calls.log.prompts.length > 0))
      this.#lastWords = event.text;
    await this.thread.save();
  }

  /** An agent that this one has started inherits its environment, and so its recorder. Its work is that of a call. */
  async #isOfAnotherAgent({ pid, conversation }: HookEvent): Promise<boolean> {
    const { open, conversation: ours, hooks } = this.thread.recording;
    if (!hooks.isHeard || !open?.process || open.process.pid === pid || conversation.id === ours?.id) return false;
    return isAlive(open.process);
  }

  async #onPrompt(typed: string, at: number): Promise<void> {
    this.prompts.add(typed.trim());
    await this.#awaitTurnEnd();
    const checkpointId = await this.calls.saveEdits();
    const text = (await SecretTracker.of(this.thread.sandbox)).current().mask(typed);
    this.calls.log.prompts.push({ text, at, checkpointId });
  }

  /** Reads on until the last turn's rows have come, or no longer will. */
  async #awaitTurnEnd(): Promise<void> {
    for (; this.#lastWords !== undefined; await this.sync()) await sleep(10);
  }

  /** Goes on with this transcript, as the agent does after `/clear`, `/resume` or Codex's own rewind. */
  async follow(conversation: Conversation): Promise<void> {
    const { recording } = this.thread;
    const earlier = recording.conversation;
    if (!conversation.path || conversation.path === earlier?.path) return;
    await this.sync({ toEnd: true });
    const isSame = conversation.id === earlier?.id;
    if (earlier) await this.#writer.endRun();
    recording.conversation = {
      ...conversation,
      firstSeq: isSame ? earlier.firstSeq : this.thread.journal.state.seq + 1,
    };
    this.#read(conversation, isSame ? "continued" : "other");
  }

  #read({ path }: Conversation, unmatched: Origin): void {
    const { env, notify } = this.thread.sandbox.runtime.caller;
    this.#follower = new Follower(this.agent.format, path, env, notify);
    this.#unmatched = unmatched;
  }

  /** Writes the entries for the transcript's new rows. */
  async sync({ toEnd = false } = {}): Promise<void> {
    if (this.hasUnreadRows) this.#activeAt = Date.now();
    const isQuiet = Date.now() - this.#activeAt > transcriptLagMs;
    const hasReplied = this.#lastWords !== undefined || (!this.agent.marksReplyEnd && this.calls.running.length > 0);
    let updates = this.#follower?.read({ toEnd: toEnd || (isQuiet && hasReplied) }) ?? [];
    if (this.#follower?.isStale && this.thread.recording.conversation) {
      this.#read(this.thread.recording.conversation, "recorded");
      return this.sync({ toEnd });
    }
    const isEmptied = toEnd && this.#unmatched === "continued" && this.#follower?.hasRows;
    if (this.#unmatched && (updates.length > 0 || isEmptied)) updates = await this.#skipKnown(updates, this.#unmatched);
    for (const update of updates) {
      if ("backTo" in update) await this.#jump(update);
      else await this.#write(update, { isLast: update === updates.at(-1) });
    }

    if (!this.#writer.isOpen && this.calls.log.prompts.length === 0) this.#lastWords = undefined;
    if (this.#lastWords !== undefined && (isQuiet || toEnd)) await this.#endTurnFromHooks(this.#lastWords);
    else if (isQuiet && this.#wasStoppedSilently) await this.#writer.endRun();
    else if (isQuiet && !this.#writer.isOpen && this.calls.running.length === 0 && this.#hasOnlyStrays)
      await this.#writer.writeUnread({ withPrompt: false });
  }

  async #write(reading: Reading, { isLast }: { isLast: boolean }): Promise<void> {
    if (reading.item.kind === "user") this.prompts.add(wordsIn(reading.item.blocks).trim());
    await this.#writer.write(reading, { isTurnOver: isLast && this.#lastWords !== undefined });
  }

  get #wasStoppedSilently(): boolean {
    const { recording, journal, sandbox } = this.thread;
    const [pid, last] = [recording.open?.process?.pid, journal.entries.at(-1)];
    if (!pid || !last || !this.#writer.isOpen || this.hasUnreadRows) return false;
    return this.agent.format.isIdle?.(pid, last.createdAt - transcriptLagMs, sandbox.runtime.caller.env) ?? false;
  }

  get #hasOnlyStrays(): boolean {
    const { calls, prompts } = this.calls.log;
    return calls.length > 0 && prompts.length === 0;
  }

  /** The turn is over, and the transcript does not have all of it. */
  async #endTurnFromHooks(lastWords: string): Promise<void> {
    this.#lastWords = undefined;
    if (!this.#writer.isOpen && !this.#follower?.hasRows) {
      const { notify } = this.thread.sandbox.runtime.caller;
      notify(`${this.agent.title} keeps no transcript, so its reasoning and its calls' output are not recorded.`);
    }
    const isMissing = !this.#follower?.hasRows;
    if (await this.#writer.writeUnread({ withPrompt: isMissing })) this.thread.recording.isAhead = true;
    await this.#writer.endRun(isMissing ? lastWords : "");
    await this.thread.save();
  }

  /** Leaves out what is recorded already. If the agent has changed transcripts, the thread goes to where they part. */
  async #skipKnown(updates: readonly Update[], origin: Origin): Promise<Update[]> {
    this.#unmatched = undefined;
    const known = await this.#writer.known();
    const placeOf = (update: Update) => ("key" in update ? known.get(update.key) : undefined);
    // A result can be stored ahead of a part of the reply that came before it.
    const shared = updates.findLastIndex((update) => placeOf(update) && (update as Reading).item.kind !== "result");
    const rest = updates.slice(shared + 1).filter((update) => !placeOf(update));
    if (origin === "recorded") return rest;

    const places = updates
      .slice(updates.findLastIndex((update, index) => index < shared && "backTo" in update) + 1)
      .flatMap((update) => placeOf(update) ?? []);
    const last = places.toSorted((a, b) => a.seq - b.seq).at(-1);
    if (!last) await (origin === "other" ? this.#writer.writeClear() : this.#jump({ backTo: [] }));
    else if (!(rest[0] && "backTo" in rest[0])) await this.#goTo(last);
    const { recording, journal } = this.thread;
    if (recording.conversation && origin === "other") {
      const firstSeq = updates.map(placeOf).find(Boolean)?.seq ?? journal.state.seq + 1;
      recording.conversation = { ...recording.conversation, firstSeq };
    }
    return rest;
  }

  async #jump({ backTo }: Jump): Promise<void> {
    const { journal, recording } = this.thread;
    const known = await this.#writer.known();
    const start = { threadId: journal.session.threadId, seq: (recording.conversation?.firstSeq ?? 1) - 1 };
    await this.#goTo(backTo.map((key) => known.get(key)).find(Boolean) ?? start);
  }

  /** A run is not left open on a thread that nobody will advance. */
  async #goTo(place: Parameters<RecordedThread["goTo"]>[0]): Promise<void> {
    await this.thread.goTo(place, { beforeLeaving: () => this.#writer.endRun() });
  }

  /**
   * Records the rest, once the agent is gone. If it `wasKilled`, its run stays open, as any does after a crash, and what
   * its calls left may be mixed with later edits.
   */
  async finish({ wasKilled }: { wasKilled: boolean }): Promise<void> {
    const { recording } = this.thread;
    if (!this.thread.wasRewound) {
      await this.calls.end(this.calls.running, { wasCutOff: wasKilled });
      // Codex's own rewind starts a new file, which no hook names until the next prompt.
      const { conversation, cwd } = recording;
      const { env } = this.thread.sandbox.runtime.caller;
      const path = conversation && this.agent.format.pathOf(conversation.id, { cwd, env });
      if (path && this.agent.name === "codex") await this.follow({ id: conversation.id, path });
      await this.sync({ toEnd: true });
      const wasInCall = this.thread.journal.state.openCalls.length > 0;
      await this.#writer.closeCalls();
      // The agent must learn what became of the calls, which its own transcript does not say.
      if ((await this.#writer.writeUnread({ withPrompt: wasKilled })) || wasInCall) recording.isAhead = true;
      if (!wasKilled) await this.#writer.endRun();
    }
    if (!this.calls.log.isHeard && this.prompts.size > 0)
      advise(this.thread.sandbox.runtime.caller, noHooksNotice(this.agent));
    recording.open = undefined;
    await this.thread.save();
  }
}
