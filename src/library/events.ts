import type { Scope } from "../app/scope.ts";
import { onAbort } from "../core/async/abort.ts";
import type { Reader } from "../core/hints/phrase.ts";
import { type SessionEvents, sessionEvents } from "../runs/events/session-events.ts";
import { type EventView, viewEvent } from "../views/entry.ts";
import type { RunResult } from "../views/result.ts";

/** `result` ends each run that this process waits for. */
export type SessionEvent = EventView | { readonly type: "result"; readonly result: RunResult };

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
): AsyncIterableIterator<SessionEvent> {
  const batches = sessionEvents(scope.runtime, sessionId, { seq: after });
  const listening: Disposable[] = [];
  const end = () => {
    for (const each of [batches, ...listening]) each[Symbol.dispose]();
  };
  for (const each of [scope.signal, signal]) listening.push(onAbort(each, end));
  const events = encode(batches, end, scope.runtime.caller);
  return {
    next: () => scope.withOurErrors(events.next()),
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

async function* encode(batches: SessionEvents, end: () => void, reader: Reader): AsyncGenerator<SessionEvent, void> {
  using _ = { [Symbol.dispose]: end };
  let lastOutcome = "";
  for await (const batch of batches) {
    for (const event of batch) {
      if (event.type === "rewound" || event.type === "removed" || event.type === "status") continue;
      if (event.type !== "result") yield viewEvent(event, reader);
      // A prompt and the messages that steer its run all come to the same result.
      else if (outcomeOf(event.result) !== lastOutcome) {
        lastOutcome = outcomeOf(event.result);
        yield event;
      }
    }
  }
}

const outcomeOf = ({ runId, status, question, usage, text }: RunResult) =>
  JSON.stringify([runId, status, question?.id, usage, text]);
