import { toFailure } from "../../core/errors.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { endServices, pauseServices } from "../../sandbox/services/control.ts";
import { isCutOff } from "../../sandbox/services/network.ts";
import { listSessions } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";

/**
 * Where machines share a store, a run or a rewind on another one leaves this machine's folder stale, and cannot reach
 * the services here. They are restarted once it has ended, which brings the folder back up to date.
 */
export class FolderFollower {
  readonly #sandbox: Sandbox;
  readonly #sessionId: string;
  /** The sessions' state at the last restart. Without it, two machines with services would take the folder in turns. */
  #followed = "";

  constructor({ sandbox, sessionId }: { sandbox: Sandbox; sessionId: string }) {
    this.#sandbox = sandbox;
    this.#sessionId = sessionId;
  }

  /** A failure, such as a database that is down, is left for the next call. The service stays up meanwhile. */
  async catchUp(signal: AbortSignal): Promise<void> {
    try {
      await this.#catchUp(signal);
    } catch (error) {
      if (!signal.aborted) this.#sandbox.runtime.caller.notify(toFailure(error).message);
    }
  }

  async #catchUp(signal: AbortSignal): Promise<void> {
    const { runtime } = this.#sandbox;
    const { db, leases } = runtime.store;
    const record = await getSandbox(db, this.#sandbox.record.id);
    if (!record || record.pending?.kind === "remove" || (await isCutOff(db, this.#sessionId)))
      return endServices(this.#sandbox);
    if (new Sandbox(runtime, record).hasFolder) return;
    const sessions = await listSessions(db, { sandboxId: record.id });
    for (const { id } of sessions) if (await leases.holderOf(sessionResource(id))) return;
    const state = sessions.map(({ threadId, updatedAt }) => `${threadId} ${updatedAt}`).join();
    if (state === this.#followed) return;
    await using lock = await lockSandbox(runtime, record.id, signal);
    // Taking the lock may have updated the folder already, under services that still run the old code.
    await pauseServices(lock);
    this.#followed = state;
  }
}
