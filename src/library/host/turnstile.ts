import { AsyncLocalStorage } from "node:async_hooks";
import { OffshootError } from "../../core/errors.ts";

interface Turn {
  isOver: boolean;
  /** Where work that begins inside this turn queues, once the turn allows that. */
  inner?: Queue;
}

interface Queue {
  last: Promise<unknown>;
}

/** Lets work through one piece at a time. Work that asks from inside its own turn would wait for ever, so it does not queue. */
export class Turnstile {
  readonly #outer: Queue = { last: Promise.resolve() };
  readonly #current = new AsyncLocalStorage<Turn>();

  /** `work` calls `open` once it can bear more work being done inside it. Until then that is refused. */
  async take<Result>(work: (open: () => void) => Promise<Result>): Promise<Result> {
    const around = this.#current.getStore();
    const queue = around && !around.isOver ? around.inner : this.#outer;
    if (!queue) {
      throw new OffshootError(
        "busy",
        "The session cannot be replaced from inside its own replacement.",
        "Do it in withSession, or in a command.",
      );
    }
    const turn: Turn = { isOver: false };
    const open = () => {
      turn.inner = { last: Promise.resolve() };
    };
    const result = queue.last.then(async () => {
      try {
        return await this.#current.run(turn, () => work(open));
      } finally {
        turn.isOver = true;
        await turn.inner?.last;
      }
    });
    queue.last = result.catch(() => {});
    return result;
  }
}
