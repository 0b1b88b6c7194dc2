export interface WaitLimits {
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

/** Lets a loop sleep until there is something to look at. A wake-up that comes while the loop is busy is not lost. */
export class Wakeup {
  #isDue = false;
  #resume = () => {};

  readonly wake = (): void => {
    this.#isDue = true;
    this.#resume();
  };

  /** Resolves at once if there has been a wake-up since the last call, or else at the next, the timeout or the abort. */
  async wait({ timeoutMs, signal }: WaitLimits = {}): Promise<void> {
    if (!this.#isDue && !signal?.aborted) {
      const timer = timeoutMs === undefined ? undefined : setTimeout(this.wake, timeoutMs);
      signal?.addEventListener("abort", this.wake);
      await new Promise<void>((resolve) => {
        this.#resume = resolve;
      });
      signal?.removeEventListener("abort", this.wake);
      clearTimeout(timer);
    }
    this.#isDue = false;
  }
}
