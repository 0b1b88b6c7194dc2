/** Settles as `work` does, or rejects with the signal's reason as soon as it is aborted. The work itself continues. */
export function abortable<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

const graceMs = 2000;

/** Runs a user's code, which may ignore a stop. If it is still running shortly after a stop, this rejects. */
export async function withStopGrace<Value>(signal: AbortSignal, work: () => Value | Promise<Value>): Promise<Value> {
  const running = Promise.resolve().then(work);
  await abortable(running, signal).catch(() => {});
  const grace = new AbortController();
  const message = "It did not end when the run was stopped, and may still be at work.";
  using _ = setTimeout(() => grace.abort(new Error(message)), graceMs);
  return await abortable(running, grace.signal);
}
