import { AsyncResource } from "node:async_hooks";

/** Runs each session's jobs in order, and at most `limit` sessions at once. A session counts once, however much it has queued. */
export class SessionQueue {
  readonly #limit: number;
  readonly #stopping: AbortSignal | undefined;
  readonly #jobs = new Map<string, (() => Promise<void>)[]>();
  /** The sessions that have not been admitted yet, in the order of their arrival. */
  readonly #waiting = new Set<string>();

  /** No job starts once `stopping` has aborted. */
  constructor(limit = Infinity, stopping?: AbortSignal) {
    this.#limit = limit;
    this.#stopping = stopping;
  }

  /** The sessions that have a job, running or waiting. */
  get sessionIds(): string[] {
    return [...this.#jobs.keys()];
  }

  has(sessionId: string): boolean {
    return this.#jobs.has(sessionId);
  }

  /** Whether the session has a job that has not started. */
  hasMore(sessionId: string): boolean {
    return Boolean(this.#jobs.get(sessionId)?.length);
  }

  add<Result>(sessionId: string, job: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const jobs = this.#jobs.get(sessionId) ?? [];
      // Unbound, a job would run in the async context of the one before it, which may be another user's request.
      jobs.push(AsyncResource.bind(() => job().then(resolve, reject)));
      if (this.#jobs.has(sessionId)) return;
      this.#jobs.set(sessionId, jobs);
      this.#waiting.add(sessionId);
      this.#admit();
    });
  }

  #admit(): void {
    for (const sessionId of this.#waiting) {
      if (this.#stopping?.aborted || this.#jobs.size - this.#waiting.size >= this.#limit) return;
      this.#waiting.delete(sessionId);
      void this.#work(sessionId);
    }
  }

  async #work(sessionId: string): Promise<void> {
    const jobs = this.#jobs.get(sessionId) ?? [];
    for (let job = jobs.shift(); job && !this.#stopping?.aborted; job = jobs.shift()) await job();
    this.#jobs.delete(sessionId);
    this.#admit();
  }
}
