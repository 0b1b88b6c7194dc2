import { AsyncLocalStorage } from "node:async_hooks";
import { Serial } from "../../core/async/serial.ts";
import { busy } from "../../core/errors.ts";

interface Job {
  isOver: boolean;
  /** The queue for jobs that are added inside this one, once it allows that. */
  inner?: Serial;
}

/** Runs jobs one at a time. A job that is added from inside another would wait for ever, so it has a queue of its own. */
export class ReentrantQueue {
  readonly #outer = new Serial();
  readonly #current = new AsyncLocalStorage<Job>();
  #running = 0;

  /** `work` calls `open` once other jobs may run inside it. Until then they are refused. */
  async run<Result>(work: (open: () => void) => Promise<Result>): Promise<Result> {
    const around = this.#current.getStore();
    const queue = around && !around.isOver ? around.inner : this.#outer;
    if (!queue) {
      throw busy(
        "The session cannot be replaced from inside its own replacement.",
        "Do it in withSession, or in a command.",
      );
    }
    const job: Job = { isOver: false };
    const open = () => {
      job.inner = new Serial();
    };
    return queue.run(async () => {
      this.#running += 1;
      try {
        return await this.#current.run(job, () => work(open));
      } finally {
        job.isOver = true;
        await job.inner?.idle;
        // Until it is disabled, Node keeps the storage alive, and updates it for every promise in the process.
        if (--this.#running === 0) this.#current.disable();
      }
    });
  }
}
