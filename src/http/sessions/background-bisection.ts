import assert from "node:assert";
import { newId } from "../../core/ids.ts";
import { type BisectOptions, type BisectPlan, mostChecksOf, runBisect } from "../../explore/bisect/search.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { errorReply } from "../routing/errors.ts";
import type { Server } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import type { Bisection } from "./wire/bisect.ts";

/** A search that outlives the request that started it. It changes nothing, so it is not stored, and ends with its server. */
export class BackgroundBisection {
  readonly state: Bisection;
  /** The idempotency key of the request that started it. */
  readonly key: string | undefined;
  readonly #stop = new AbortController();
  readonly #ended: Promise<void>;

  constructor(server: Server, runtime: Runtime, plan: BisectPlan, key: string | undefined) {
    const { command: check, steps } = plan;
    const { entry } = steps.at(-1) ?? assert.fail("A search has steps.");
    const last = { entry_id: entry.id, seq: entry.seq };
    this.state = { id: newId(), check, last, status: "running", checks: [], most_left: mostChecksOf(plan) };
    this.key = key;
    this.#ended = server.scope.track(this.#run(runtime, plan, AbortSignal.any([this.#stop.signal, server.stopping])));
  }

  async #run(runtime: Runtime, plan: BisectPlan, signal: AbortSignal): Promise<void> {
    const { state } = this;
    const onCheck: BisectOptions["onCheck"] = (check, mostLeft) => {
      state.checks.push(snake(check));
      state.most_left = mostLeft;
    };
    try {
      const result = await runBisect(runtime, plan, { signal, onCheck });
      state.status = result.outcome;
      state.message = result.message;
      if (result.entry)
        state.found = { entry_id: result.entry.id, seq: result.entry.seq, before_seq: result.before.seq };
    } catch (error) {
      state.status = signal.aborted ? "stopped" : "failed";
      if (!signal.aborted) state.error = errorReply(error, runtime.caller).error;
    }
    state.most_left = 0;
  }

  async stop(): Promise<void> {
    this.#stop.abort();
    await this.#ended;
  }
}
