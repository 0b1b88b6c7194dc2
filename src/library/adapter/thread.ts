// Keeps the caller's message store in step with the journal. An entry is committed first, and passed on after.
import assert from "node:assert";
import { Serial } from "../../core/async/serial.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { type AssistantBody, callsOf, type Entry, type ToolResultBody } from "../../core/entries.ts";
import { badInput, messageOf } from "../../core/errors.ts";
import { callKey } from "../../core/fold.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import type { RunProgress } from "./progress.ts";
import type { MessageContent, SessionOptions, ThreadOps } from "./types.ts";

/** The `data` of a result that came from a caller's tool. */
export interface ResultData {
  readonly data?: unknown;
  /** Set where it is more than the entry's text. */
  readonly content?: MessageContent;
  readonly resultAppended?: boolean;
  /** The run was to wait for input after this turn. */
  readonly waits?: boolean;
}

export const dataOf = (result: ToolResultBody): ResultData => (result.data ?? {}) as ResultData;

export async function openThread<Message>(
  { thread, threadOps, appendSystemPrompt = true }: SessionOptions<Message>,
  threadId: string,
  systemPrompt: string,
): Promise<void> {
  if (thread?.mode === "continue") return;
  if (thread?.mode === "fork") await threadOps.forkThread(thread.threadId, threadId);
  else if (appendSystemPrompt) await threadOps.appendSystemMessage(threadId, `${threadId}-system`, systemPrompt);
  else await threadOps.initializeThread(threadId);
}

export class ThreadMirror<Message> {
  /** The run's entries, as far as they have been read. */
  readonly entries: Entry[] = [];
  /** Results by call key and messages by entry id, as the caller made them. The journal's JSON serves after a crash. */
  readonly results = new Map<string, ResultData>();
  readonly #messages = new Map<string, Message>();
  readonly #db: Db;
  readonly #progress: RunProgress;
  readonly #ops: ThreadOps<Message>;
  readonly #catchUps = new Serial();

  constructor(db: Db, progress: RunProgress, ops: ThreadOps<Message>) {
    this.#db = db;
    this.#progress = progress;
    this.#ops = ops;
  }

  /** Gives the `metadata` that its entry must have. */
  keepMessage(entryId: string, message: Message): AssistantBody["metadata"] {
    this.#messages.set(entryId, message);
    if (!this.#progress.isDurable) return undefined;
    try {
      return { offshoot: { json: JSON.stringify({ message }) } };
    } catch (cause) {
      const problem = `The message that runAgent returned cannot be stored as JSON: ${messageOf(cause)}`;
      throw badInput(problem, "Leave out BigInts and cycles.", { cause });
    }
  }

  messageOf({ id, metadata }: Entry<AssistantBody>): Message {
    if (this.#messages.has(id)) return this.#messages.get(id) as Message;
    return JSON.parse(String(metadata?.offshoot?.json)).message;
  }

  async read(): Promise<void> {
    const after = this.entries.at(-1)?.seq ?? this.#progress.done.after;
    for (const entry of await readEntries(this.#db, this.#progress.session.threadId, { after }))
      this.entries.push(entry);
  }

  /** Passes all new entries to `threadOps`. Tools finish side by side, so these calls run one at a time. */
  catchUp(): Promise<void> {
    return this.#catchUps.run(async () => {
      await this.read();
      const { told, after } = this.#progress.done;
      for (const entry of this.entries.slice(told - after)) {
        await this.#tell(entry);
        crashPoint("entry_told");
        await this.#progress.record({ told: entry.seq });
      }
    });
  }

  async #tell(entry: Entry): Promise<unknown> {
    const { session, done } = this.#progress;
    const { threadId } = session;
    if (entry.kind === "user") {
      // Any later prompt was sent from elsewhere, to steer the run.
      const isPrompt = entry === this.entries.find(({ kind }) => kind === "user");
      return this.#ops.appendHumanMessage(threadId, entry.id, (isPrompt && done.prompt) || entry.text);
    }
    if (entry.kind === "assistant") return this.#ops.appendAgentMessage?.(threadId, entry.id, this.messageOf(entry));
    if (entry.kind !== "tool_result") return undefined;

    const reply = this.entries.findLast((each) => each.kind === "assistant" && each.seq < entry.seq);
    // This result closes a call of an earlier run, which was given up.
    if (reply?.kind !== "assistant") return undefined;
    const call = callsOf(reply)[entry.callIndex] ?? assert.fail("A result has no call.");
    const { content = entry.text, resultAppended } =
      (entry.status === "ok" && this.results.get(callKey(reply.id, entry.callIndex))) || dataOf(entry);
    if (resultAppended) return undefined;
    return this.#ops.appendToolResult(entry.id, { threadId, toolCallId: call.id, toolName: call.name, content });
  }
}
