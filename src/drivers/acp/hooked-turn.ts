// What Claude Code and Codex add to a turn over ACP: hooks, which make its steps exact, and transcripts, which give the
// agent a whole conversation that it was not there for.

import { advise } from "../../core/caller.ts";
import type { Environment } from "../../core/environment.ts";
import { isObject, mapStrings, tryParseJson } from "../../core/text/json.ts";
import { Follower } from "../../formats/follower.ts";
import type { AgentPlace } from "../../formats/native.ts";
import type { StepContext } from "../../loop/context.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { putAgentRows } from "../../store/conversation/agent-rows.ts";
import { type HookedAgent, noHooksNotice } from "../hooks/agents.ts";
import { hooksFor, withHooks } from "../hooks/config.ts";
import { recorderVariable } from "../hooks/protocol.ts";
import { type HookServer, serveHooks } from "../hooks/server.ts";
import { writeTranscript } from "../hooks/transcript.ts";
import { historyLength } from "./catch-up-prompt.ts";
import { HookGate } from "./hook-gate.ts";
import { spansOf } from "./row-spans.ts";

export class HookedTurn implements AsyncDisposable {
  readonly gate: HookGate;
  readonly #context: StepContext;
  readonly #agent: HookedAgent;
  readonly #key: string;
  readonly #server: HookServer;
  /** Has read the agent's transcript as far as it went before the turn. */
  #follower: Follower | undefined;

  private constructor(context: StepContext, agent: HookedAgent, gate: HookGate, key: string, server: HookServer) {
    [this.#context, this.#agent, this.gate, this.#key, this.#server] = [context, agent, gate, key, server];
  }

  static async start(context: StepContext, agent: HookedAgent): Promise<HookedTurn> {
    const [gate, key] = [new HookGate(agent), `acp-${context.journal.session.id}`];
    const server = await serveHooks(context.runtime.home, key, (event) => gate.onHook(event).then(() => ({})));
    return new HookedTurn(context, agent, gate, key, server);
  }

  /** The files that a confined agent must be able to read. */
  get files(): readonly string[] {
    return this.#server.files;
  }

  /** Codex's adapter takes hooks from its environment. */
  environment(given: Environment): Environment {
    const env = { ...given, [recorderVariable]: this.#key };
    const config = tryParseJson(given.CODEX_CONFIG || "{}");
    if (this.#agent.name !== "codex" || !isObject(config)) return env;
    return { ...env, CODEX_CONFIG: JSON.stringify(withHooks(config, this.#hooks)) };
  }

  /** Claude Code's adapter takes them with each session. */
  get sessionMeta(): Record<string, unknown> | undefined {
    return this.#agent.name === "claude"
      ? { claudeCode: { options: { settings: { hooks: this.#hooks } } } }
      : undefined;
  }

  get #hooks() {
    return hooksFor(this.#agent, this.#context.runtime.home);
  }

  /** Writes all that comes before the prompt as a session of the agent's own, and says how many entries that holds. */
  async writeHistory(sandbox: Sandbox, place: AgentPlace): Promise<{ theirId: string; known: number } | undefined> {
    const { session, entries } = this.#context.journal;
    const known = historyLength(entries);
    const written = await writeTranscript(this.#agent, place, { session, entries: entries.slice(0, known), sandbox });
    return written && { theirId: written.id, known };
  }

  /** Call this before the prompt is sent, so that only the turn's own rows are kept. */
  skipEarlierRows(theirId: string, place: AgentPlace): void {
    this.#follower = this.#follow(theirId, place);
    this.#follower?.read({ toEnd: true });
  }

  /** Stores the turn's rows beside the entries after the first `known`, in spans that end wherever the two agree. */
  async keepRows(theirId: string, place: AgentPlace, { known, hide }: { known: number; hide(text: string): string }) {
    const { journal } = this.#context;
    const updates = (this.#follower ?? this.#follow(theirId, place))?.read({ toEnd: true }) ?? [];
    const readings = updates.filter((update) => "key" in update);
    if (readings.length < updates.length || readings.some(({ rows }) => rows.length === 0)) return;
    await journal.transaction(async (tx) => {
      let firstSeq = known + 1;
      for (const { last, span } of spansOf(readings, journal.entries.slice(known))) {
        const rows = mapStrings(
          span.flatMap(({ rows }) => rows),
          hide,
        );
        await putAgentRows(tx, last.id, { agent: this.#agent.name, firstSeq, keys: span.map(({ key }) => key), rows });
        firstSeq = last.seq + 1;
      }
    });
  }

  #follow(theirId: string, place: AgentPlace): Follower | undefined {
    const path = this.#agent.format.pathOf(theirId, place);
    return path === undefined ? undefined : new Follower(this.#agent.format, path, place.env, () => {});
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.gate.hasCalls && !this.gate.isHeard) advise(this.#context.runtime.caller, noHooksNotice(this.#agent));
    await this.#server[Symbol.asyncDispose]();
  }
}
