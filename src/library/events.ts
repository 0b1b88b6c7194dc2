import type { Scope } from "../app/scope.ts";
import { onAbort } from "../core/async/abort.ts";
import { callsOf, type Entry, type ToolCall } from "../core/entries.ts";
import { type SessionEvents, sessionEvents } from "../runs/events/session-events.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { readEntries } from "../store/conversation/threads.ts";
import type { Db } from "../store/db/schema.ts";
import { type EventView, viewEvent } from "../views/entry.ts";
import type { RunResult } from "../views/result.ts";
import type { SeenQuestion } from "./seen-question.ts";

/** `result` ends each run that this process waits for. */
export type SessionEvent = (
  | EventView
  | { readonly type: "result"; readonly runId: string | null; readonly result: RunResult }
) & {
  /** The provider's id for the call, if the event or its entry is about one. */
  readonly toolCallId?: string;
};

export interface EventOptions {
  /** Start with the stored entries after this `seq`. By default only what is yet to come is given. */
  readonly after?: number;
  readonly signal?: AbortSignal;
}

/** A session's events in the library's terms, one at a time. */
export function eventsOf(
  scope: Scope,
  sessionId: string,
  { after, signal }: EventOptions,
  seen: SeenQuestion,
): AsyncIterableIterator<SessionEvent> {
  const batches = sessionEvents(scope.runtime, sessionId, { seq: after });
  const listening: Disposable[] = [];
  const end = () => {
    for (const each of [batches, ...listening]) each[Symbol.dispose]();
  };
  for (const each of [scope.signal, signal]) listening.push(onAbort(each, end));
  const events = encode(scope.runtime, batches, end);
  return {
    async next() {
      const next = await scope.withOurErrors(events.next());
      if (!next.done && next.value.type === "entry") seen.seeEntries([next.value.entry]);
      return next;
    },
    // A generator's own `return` would wait for a pending `next`, and does nothing before the first.
    return() {
      end();
      return events.return();
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}

async function* encode(
  { store, caller }: Runtime,
  batches: SessionEvents,
  end: () => void,
): AsyncGenerator<SessionEvent, void> {
  using _ = { [Symbol.dispose]: end };
  let lastOutcome = "";
  let calls: readonly ToolCall[] | undefined;
  for await (const batch of batches) {
    for (const event of batch) {
      if (event.type === "rewound") calls = undefined;
      if (event.type === "rewound" || event.type === "removed" || event.type === "status") continue;
      if (event.type === "entry" && event.entry.kind === "assistant") calls = callsOf(event.entry);
      if (event.type === "entry" && "callIndex" in event.entry) {
        calls ??= await callsBefore(store.db, event.entry);
        yield { toolCallId: calls[event.entry.callIndex]?.id, ...viewEvent(event, caller) };
      } else if (event.type !== "result") yield viewEvent(event, caller);
      // A prompt and the messages that steer its run all come to the same result.
      else if (outcomeOf(event.result) !== lastOutcome) {
        lastOutcome = outcomeOf(event.result);
        yield { ...event, runId: event.result.runId };
      }
    }
  }
}

/** The calls of the last reply before an entry, for a reader who came after that reply. */
async function callsBefore(db: Db, { threadId, seq }: Entry): Promise<ToolCall[]> {
  const last = 50;
  for (let upTo = seq; upTo > 0; upTo -= last) {
    const reply = (await readEntries(db, threadId, { upTo, last })).findLast((entry) => entry.kind === "assistant");
    if (reply) return callsOf(reply);
  }
  return [];
}

const outcomeOf = ({ runId, status, question, usage, text }: RunResult) =>
  JSON.stringify([runId, status, question?.id, usage, text]);
