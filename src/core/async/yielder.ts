import { setImmediate } from "node:timers/promises";

/** In a long synchronous loop, `if (yielder.isDue) await yielder.yield()` lets signals, timers and other sessions in. */
export class Yielder {
  #since = Date.now();

  get isDue(): boolean {
    return Date.now() - this.#since > 20;
  }

  async yield(): Promise<void> {
    await setImmediate();
    this.#since = Date.now();
  }
}
