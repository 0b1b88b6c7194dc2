/** Calls `listener` when `signal` aborts, or at once if it already has, unless the result is disposed of first. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): Disposable {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return { [Symbol.dispose]: () => signal?.removeEventListener("abort", listener) };
}

/** Settles as `work` does, or rejects with the signal's reason as soon as it is aborted. The work itself continues. */
export function abortable<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  return new Promise((resolve, reject) => {
    const listening = onAbort(signal, () => reject(signal.reason));
    work.then(resolve, reject).finally(() => listening[Symbol.dispose]());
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
