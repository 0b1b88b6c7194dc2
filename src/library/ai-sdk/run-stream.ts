// One run as a stream of chunks. It only reads the session, so it works from any process, and can be left at any time.
import type { FinishReason } from "ai";
import type { Scope } from "../../app/scope.ts";
import { onAbort } from "../../core/async/abort.ts";
import { Wakeup } from "../../core/async/wakeup.ts";
import { type ErrorCode, toFailure } from "../../core/errors.ts";
import { isKind } from "../../core/inbox.ts";
import { readSessionSnapshot } from "../../runs/engines/goal.ts";
import { type SessionEvent, type SessionEvents, sessionEvents } from "../../runs/events/session-events.ts";
import type { RunHandle } from "../../runs/handle.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { readSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { viewEntry } from "../../views/entry.ts";
import { viewSession } from "../../views/session.ts";
import { ChunkWriter } from "./chunks.ts";
import { forEndUser } from "./failures.ts";
import { dismissQuestion } from "./send-prompt.ts";
import { type Exchange, Transcript } from "./transcript.ts";
import type { ChatMetadata, Chunk, Part } from "./types.ts";

/** `over` includes waiting for a person. A run is `blocked` while it is queued behind another's question. */
type RunState = "running" | "over" | "blocked" | "interrupted";

interface StreamOptions {
  /** What the client has of the reply. */
  readonly parts?: readonly Part[];
  /** The run, if this request has started or continued it. */
  readonly handle?: RunHandle;
}

/** How long closing waits for a client that has stopped reading. */
const maxDrainMs = 1000;

export class RunStream implements Disposable {
  readonly #scope: Scope;
  readonly #session: SessionRecord;
  readonly #runId: string;
  readonly #transcript: Transcript;
  readonly #writer: ChunkWriter;
  readonly #events: SessionEvents<RunState>;
  readonly #closing: Disposable;
  readonly #ended = new Wakeup();
  #isAdvancing = false;
  #failure: ErrorCode | undefined;
  #sentMetadata: ChatMetadata | undefined;

  static async open(scope: Scope, sessionId: string, runId: string, options: StreamOptions = {}): Promise<RunStream> {
    const session = await readSession(scope.runtime.store.db, sessionId);
    const entries = await readEntries(scope.runtime.store.db, session.threadId);
    const transcript = new Transcript(entries.map((entry) => viewEntry(entry)));
    const stream = new RunStream(scope, session, runId, transcript, entries.at(-1)?.seq ?? 0, options.parts ?? []);
    if (options.handle) stream.#await(options.handle);
    return stream;
  }

  private constructor(
    scope: Scope,
    session: SessionRecord,
    runId: string,
    transcript: Transcript,
    seq: number,
    parts: readonly Part[],
  ) {
    this.#scope = scope;
    this.#session = session;
    this.#runId = runId;
    this.#transcript = transcript;
    this.#writer = new ChunkWriter(parts, this.#steps.length);
    const statusOf = () => stateOf(scope.runtime, session.id, runId);
    this.#events = sessionEvents(scope.runtime, session.id, { threadId: session.threadId, seq }, { statusOf });
    this.#closing = onAbort(scope.signal, () => void scope.track(this.#drain()));
  }

  [Symbol.dispose](): void {
    this.#closing[Symbol.dispose]();
    this.#events[Symbol.dispose]();
    this.#ended.wake();
  }

  async *batches(): AsyncGenerator<Chunk[], void> {
    yield [{ type: "start", messageId: this.#runId }];
    try {
      this.#show();
      for await (const batch of this.#events) {
        for (const event of batch) if (await this.#take(event)) return yield this.#finish();
        yield this.#flush();
      }
    } catch (error) {
      this.#fail(error);
    } finally {
      this[Symbol.dispose]();
    }
    yield [...this.#flush(), errorChunk(this.#scope.signal.aborted ? "closed" : (this.#failure ?? "internal"))];
  }

  /** The run may have ended just before the closing, and its client would not get that end by reconnecting. */
  async #drain(): Promise<void> {
    this.#events.finish();
    await this.#ended.wait({ timeoutMs: maxDrainMs });
    this.#events[Symbol.dispose]();
  }

  get #exchange(): Exchange | undefined {
    return this.#transcript.exchangeOf(this.#runId);
  }

  get #steps(): Exchange["steps"] {
    return this.#exchange?.steps ?? [];
  }

  /** Returns whether the run is over. */
  async #take(event: SessionEvent<RunState>): Promise<boolean> {
    switch (event.type) {
      case "entry":
        this.#transcript.add(viewEntry(event.entry));
        if (event.entry.kind === "compaction") this.#writer.discard(this.#steps);
        this.#show();
        return false;
      case "text":
      case "reasoning":
        if (event.runId === this.#runId) this.#writer.write(this.#steps, event);
        return false;
      case "tool_input": {
        const toolCallId = this.#transcript.callId(event.toolCallId, event.callIndex);
        if (event.runId === this.#runId) this.#writer.write(this.#steps, { ...event, toolCallId });
        return false;
      }
      case "retry":
        this.#writer.discard(this.#steps);
        return false;
      case "status":
        await this.#unblock(event.status);
        // A stale status may be of a question that has been answered since.
        return event.status === "over" && !(event.isStale && this.#exchange?.metadata.status === "running");
      case "rewound":
      case "removed":
        return true;
      case "tool_start":
      case "tool_output":
      case "notice":
      case "result":
        return false;
    }
  }

  /** A question is shown only at the end: its answer may be on the way, and the client would be asked again. */
  #show(): void {
    if (this.#exchange?.metadata.status !== "waiting") this.#writer.update(this.#steps);
  }

  #flush(): Chunk[] {
    const chunks = this.#writer.take();
    const messageMetadata = this.#exchange?.metadata;
    if (messageMetadata === this.#sentMetadata || messageMetadata?.status !== "running") return chunks;
    this.#sentMetadata = messageMetadata;
    return [...chunks, { type: "message-metadata", messageMetadata }];
  }

  #finish(): Chunk[] {
    this.#writer.update(this.#steps);
    const chunks = this.#writer.take();
    if (this.#steps.length > 0) chunks.push({ type: "finish-step" });
    const messageMetadata = this.#exchange?.metadata;
    const { status = "stopped", error } = messageMetadata ?? {};
    // The client reads nothing after an error.
    chunks.push({ type: "finish", finishReason: finishReasons[status], messageMetadata });
    return error ? [...chunks, errorChunk(error.code)] : chunks;
  }

  /** Whoever waits for a run sees to it that the run moves, as a repeated `prompt` does. */
  async #unblock(state: RunState): Promise<void> {
    const { runs, store } = this.#scope.runtime;
    if (this.#scope.signal.aborted || runs.isSuspending || this.#failure) return;
    if (state === "blocked") await dismissQuestion(store.db, this.#session.id, this.#runId);
    else if (state !== "interrupted" || this.#isAdvancing) return;
    const handle = state === "blocked" ? runs.follow(this.#session, this.#runId) : runs.resume(this.#session);
    handle.detach();
    this.#await(handle);
  }

  /** The handle is detached, so its failure has been reported. */
  #await({ result }: RunHandle): void {
    this.#isAdvancing = true;
    const settled = result.catch((error: unknown) => {
      const { code } = toFailure(error);
      // Another process has the run, and its entries come all the same.
      if (code === "busy" || code === "lease_lost") return;
      this.#failure = code;
      this.#events.finish();
    });
    void settled.then(() => {
      this.#isAdvancing = false;
    });
  }

  #fail(error: unknown): void {
    const { code, message } = toFailure(error);
    this.#failure = code;
    if (!this.#scope.signal.aborted) this.#scope.runtime.caller.notify(message);
  }
}

async function stateOf(runtime: Runtime, sessionId: string, runId: string): Promise<RunState> {
  const { session, inbox } = await readSessionSnapshot(runtime.store.db, sessionId);
  const isLatest = session.summary.runId === runId;
  const isQueued = inbox.some((row) => row.runId === runId);
  if (session.summary.phase === "waiting" && inbox.every(isKind("prompt")))
    return isQueued && !isLatest ? "blocked" : "over";
  if (isQueued || (isLatest && session.summary.phase === "open"))
    return (await viewSession(runtime, session)).status === "interrupted" ? "interrupted" : "running";
  // Until the holder has let go, a rewind or a restore that follows the reply would be refused.
  const isLast = isLatest && inbox.length === 0;
  return isLast && (await runtime.store.leases.holderOf(sessionResource(sessionId))) ? "running" : "over";
}

const finishReasons: Record<ChatMetadata["status"], FinishReason> = {
  completed: "stop",
  waiting: "tool-calls",
  failed: "error",
  running: "other",
  stopped: "other",
  max_turns: "other",
  max_cost: "other",
};

const errorChunk = (code: ErrorCode): Chunk => ({ type: "error", errorText: forEndUser(code).message });
