// A run that waits for a person holds no process, unless the asker is an outside agent. Then the holder must stay, and
// yet its caller must be told `waiting`, since that may be who answers. So the run goes on behind the caller's back.
import type { OnEvent, RunEvent } from "../events.ts";
import { LetGo } from "../let-go.ts";

interface Watch {
  readonly onEvent?: OnEvent;
  readonly signal?: AbortSignal;
}

export interface Attending<Result> {
  readonly watch: Watch;
  /** Entries up to this `seq` have been shown. */
  readonly after: number;
  /** It is behind whatever question is open, so one that was asked before it came ends its wait too. */
  readonly isQueued?: boolean;
  work(watch: Watch): Promise<void>;
  /** How things stand when the work is done, or has come to such a question. */
  report(): Promise<Result>;
}

export interface Wait extends Disposable {
  /** To be awaited before the answer is recorded. A report read after that would find the run neither waiting nor over. */
  untilReported(): Promise<unknown>;
}

interface Attendee {
  readonly sessionId: string;
  readonly stop: AbortController;
  /** Undefined once its caller has left. */
  show: ((event: RunEvent, isOwn: boolean) => void) | undefined;
  /** The entries that came after its caller had left, since the last question. */
  missed: RunEvent[];
  leave(): void;
  work?: Promise<unknown>;
  report?: Promise<unknown>;
}

/** The runs of one open runtime that have outlived their callers. */
export class WaitingRuns implements AsyncDisposable {
  readonly #attendees = new Set<Attendee>();
  readonly #questions = new Map<string, { id: string | undefined; settled: AbortSignal }>();
  readonly #onError: (error: unknown) => void;

  /** `onError` gets what goes wrong in a run that nobody is waiting for. */
  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  /** For the turn, for as long as its agent waits. */
  begin(sessionId: string, questionId: string | undefined): Wait {
    const settled = new AbortController();
    this.#questions.set(sessionId, { id: questionId, settled: settled.signal });
    for (const attendee of this.#of(sessionId)) {
      attendee.leave();
      attendee.missed = [];
    }
    return {
      untilReported: () => Promise.allSettled(this.#of(sessionId).map(({ report }) => report)),
      [Symbol.dispose]: () => {
        this.#questions.delete(sessionId);
        settled.abort();
      },
    };
  }

  /** Undefined unless the session's run would end with this process. Otherwise aborted once that question is settled. */
  settling(sessionId: string, questionId: string): AbortSignal | undefined {
    const question = this.#questions.get(sessionId);
    if (question?.id === questionId) return question.settled;
    return this.#of(sessionId).some(({ show }) => !show) ? AbortSignal.abort() : undefined;
  }

  async attend<Result>(
    sessionId: string,
    { watch, after, isQueued, work, report }: Attending<Result>,
  ): Promise<Result> {
    const attendee: Attendee = {
      sessionId,
      stop: new AbortController(),
      show: inOrder(watch, after),
      missed: [],
      leave() {},
    };
    // The store has these too, but live text that came after them would get here first.
    for (const event of this.#of(sessionId).flatMap(({ missed }) => missed)) attendee.show?.(event, false);
    const onEvent: OnEvent = (event) => {
      if (attendee.show) return attendee.show(event, true);
      if (event.type === "entry") attendee.missed.push(event);
      // Whoever answers has only the store to look at, and would see no reply until it was whole.
      for (const other of this.#of(sessionId)) other.show?.(event, false);
    };
    const stop = () => attendee.stop.abort(watch.signal?.reason);
    if (watch.signal?.aborted) stop();
    watch.signal?.addEventListener("abort", stop);
    this.#attendees.add(attendee);
    try {
      await new Promise<void>((resolve, reject) => {
        attendee.leave = () => {
          attendee.show = undefined;
          resolve();
        };
        attendee.work = work({ ...watch, onEvent, signal: attendee.stop.signal })
          .then(resolve, (error) =>
            attendee.show ? reject(error) : attendee.stop.signal.aborted || this.#onError(error),
          )
          .then(() => void Promise.allSettled([attendee.report]).then(() => this.#attendees.delete(attendee)));
        if (isQueued && this.#questions.has(sessionId)) attendee.leave();
      });
      const reporting = report();
      attendee.report = reporting;
      return await reporting;
    } finally {
      watch.signal?.removeEventListener("abort", stop);
    }
  }

  /** Ends the session's agent, if it waits here. Its question stands, and whoever answers starts it again. */
  letGo(sessionId: string): Promise<void> {
    return this.#end(this.#of(sessionId));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#end([...this.#attendees]);
  }

  /** A run that waits is left for its next holder. One that has gone on to work is stopped. */
  async #end(attendees: readonly Attendee[]): Promise<void> {
    const left = attendees.filter(({ show }) => !show);
    for (const { sessionId, stop } of left) stop.abort(this.#questions.has(sessionId) ? new LetGo() : undefined);
    await Promise.all(left.map(({ work }) => work));
  }

  #of(sessionId: string): Attendee[] {
    return [...this.#attendees].filter((attendee) => attendee.sessionId === sessionId);
  }
}

/** Entries may come both from the store and from the holder. Each is shown once, and none before its turn. */
function inOrder({ onEvent }: Watch, after: number): Attendee["show"] {
  let seen = after;
  let passedOn = 0;
  return (event, isOwn) => {
    if (event.type === "entry") {
      const { seq } = event.entry;
      if (isOwn ? seq <= passedOn : seq !== seen + 1) return;
      if (!isOwn) passedOn = seq;
      seen = seq;
    }
    onEvent?.(event);
  };
}
