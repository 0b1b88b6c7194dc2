// Hundreds of streams, queries or requests can be ready at once. Done back to back, they would hold up all else.

/** Await it before each piece of work. It makes the caller wait, in order of arrival, only when the process is busy. */
export type GiveWay = () => Promise<void> | undefined;

/** Lets one kind of work have `maxMs` of each pass of the event loop. What is left queues, and `batch` go on in a pass. */
export function shareEventLoop({ maxMs, batch }: { readonly maxMs: number; readonly batch: number }): GiveWay {
  const waiting: (() => void)[] = [];
  let endsAt: number | undefined;

  function beginPass(): number {
    setImmediate(() => {
      endsAt = waiting.length > 0 ? beginPass() : undefined;
      for (const resume of waiting.splice(0, batch)) resume();
    });
    return performance.now() + maxMs;
  }

  return () => {
    endsAt ??= beginPass();
    if (waiting.length === 0 && performance.now() < endsAt) return undefined;
    return new Promise((resume) => waiting.push(resume));
  };
}
