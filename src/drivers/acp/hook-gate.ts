import { Wakeup } from "../../core/async/wakeup.ts";
import { canWrite, type HookedAgent } from "../hooks/agents.ts";
import type { HookEvent } from "../hooks/events.ts";
import type { CallGate } from "../recording/reports.ts";

/** A call whose end the agent has not reported this long after its hook did is one that it does not report. */
const reportMs = 1000;

interface GatedCall {
  readonly subagentId: string | undefined;
  hasEnded: boolean;
  overlapped: boolean;
}

/** Keeps each call waiting, in its hook, until the calls that have ended have their checkpoints. */
export class HookGate implements CallGate {
  /** Whether any hook has run. */
  isHeard = false;
  /** Whether a call has ended that may have changed files. */
  hasCalls = false;
  readonly #agent: HookedAgent;
  /** The calls that have started, and have no checkpoint yet. */
  readonly #calls = new Map<string, GatedCall>();
  readonly #waiting = new Set<Wakeup>();
  #commits = 0;

  constructor(agent: HookedAgent) {
    this.#agent = agent;
  }

  async onHook(event: HookEvent): Promise<void> {
    this.isHeard = true;
    const startsCall = event.kind === "call_start" && canWrite(this.#agent, event.call.name);
    if (event.kind === "call_start" && (!startsCall || this.#calls.has(event.call.id))) return;
    const endsAll = event.kind === "subagent_end" || (startsCall && this.#agent.writesInTurn);
    for (const [id, call] of this.#calls)
      call.hasEnded ||=
        event.kind === "call_end" ? event.ids.includes(id) : endsAll && call.subagentId === event.subagentId;
    if (!startsCall) return;

    await this.#awaitCheckpoints();
    for (const [id, { hasEnded }] of this.#calls) if (hasEnded) this.#calls.delete(id);
    this.#calls.set(event.call.id, { subagentId: event.subagentId, hasEnded: false, overlapped: false });
    if (this.#calls.size > 1) for (const call of this.#calls.values()) call.overlapped = true;
  }

  async #awaitCheckpoints(): Promise<void> {
    const wakeup = new Wakeup();
    this.#waiting.add(wakeup);
    for (let deadline = Date.now() + reportMs; this.#commits > 0 || (this.#hasEndedCalls && Date.now() < deadline); ) {
      const wasCommitting = this.#commits > 0;
      await wakeup.wait({ timeoutMs: wasCommitting ? undefined : deadline - Date.now() });
      if (wasCommitting) deadline = Date.now() + reportMs;
    }
    this.#waiting.delete(wakeup);
  }

  get #hasEndedCalls(): boolean {
    return [...this.#calls.values()].some(({ hasEnded }) => hasEnded);
  }

  async afterCall(id: string, commit: (isExact: () => boolean) => Promise<void>): Promise<void> {
    // A subagent's calls that have ended are part of the call that waited for it.
    const isAlone = () =>
      [...this.#calls].every(([other, call]) => (other === id ? !call.overlapped : call.hasEnded && call.subagentId));
    this.#commits += 1;
    try {
      await commit(() => {
        this.hasCalls = true;
        return this.isHeard && isAlone();
      });
    } finally {
      this.#commits -= 1;
      this.#calls.delete(id);
      for (const wakeup of this.#waiting) wakeup.wake();
    }
  }
}
