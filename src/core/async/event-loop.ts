// Hundreds of streams, queries or requests can be ready at once. Handled back to back, they would block all other work.

/**
 * Gives one kind of work `maxMs` of each pass of the event loop. Await the returned function before each piece of that
 * work. Once the time is used up, callers queue in order, and `batch` of them continue in each later pass.
 */
export function shareEventLoop({ maxMs, batch }: { maxMs: number; batch: number }): () => Promise<void> | undefined {
  const waiting: (() => void)[] = [];
  let endsAt: number | undefined;

  function startPass(): number {
    setImmediate(() => {
      endsAt = waiting.length > 0 ? startPass() : undefined;
      for (const resume of waiting.splice(0, batch)) resume();
    });
    return performance.now() + maxMs;
  }

  return () => {
    endsAt ??= startPass();
    if (waiting.length === 0 && performance.now() < endsAt) return undefined;
    return new Promise((resume) => waiting.push(resume));
  };
}

/** In a long synchronous loop, `if (yielder.isDue) await yielder.yield()` lets signals, timers and other sessions in. */
export class Yielder {
  #since = Date.now();

  get isDue(): boolean {
    return Date.now() - this.#since > 20;
  }

  async yield(): Promise<void> {
    await new Promise(setImmediate);
    this.#since = Date.now();
  }
}
