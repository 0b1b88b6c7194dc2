const graceMs = 2000;

/** Runs users' code, which may pay no heed to a stop. Shortly after one, we go on without it. */
export async function withStopGrace<Result>(
  signal: AbortSignal,
  work: () => Result | Promise<Result>,
): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  let onStop = () => {};
  const abandoned = new Promise<never>((_, reject) => {
    onStop = () => {
      timer = setTimeout(
        () => reject(new Error("It did not end when the run was stopped, and may still be at work.")),
        graceMs,
      );
    };
  });
  if (signal.aborted) onStop();
  else signal.addEventListener("abort", onStop, { once: true });
  try {
    return await Promise.race([Promise.resolve().then(work), abandoned]);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", onStop);
  }
}
