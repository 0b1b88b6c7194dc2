/** A longer delay makes `setTimeout` fire at once. */
export const longestTimerMs = 2 ** 31 - 1;

const maxTickMs = 250;

/**
 * A timer that counts only the time in which this process runs. After Ctrl-Z a plain timer fires before any input is
 * read, so work that finished long ago would be reported as late. This one counts ticks, and a pause uses up only one.
 */
export class TimeLimit implements Disposable {
  readonly #limitMs: number;
  readonly #onExpiry: () => void;
  #leftMs: number;
  #timer: NodeJS.Timeout | undefined;

  constructor(limitMs: number, onExpiry: () => void) {
    this.#limitMs = this.#leftMs = Math.max(0, limitMs);
    this.#onExpiry = onExpiry;
    this.#tick();
  }

  /** Starts the count again, unless the timer has expired or been disposed of. */
  restart(): void {
    if (!this.#timer) return;
    clearTimeout(this.#timer);
    this.#leftMs = this.#limitMs;
    this.#tick();
  }

  [Symbol.dispose](): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }

  #tick(): void {
    const [tickMs, start] = [Math.min(this.#leftMs, maxTickMs), performance.now()];
    this.#timer = setTimeout(() => {
      this.#leftMs -= tickMs;
      if (this.#leftMs > 0) return this.#tick();
      // The pause may have come in the last tick. What arrived meanwhile gets time to be read.
      const wasPaused = performance.now() - start > tickMs + maxTickMs;
      if (wasPaused) this.#timer = setTimeout(() => this.#expire(), maxTickMs);
      else this.#expire();
    }, tickMs);
  }

  #expire(): void {
    this.#timer = undefined;
    this.#onExpiry();
  }
}
