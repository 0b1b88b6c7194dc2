import { callsOf } from "../core/entries.ts";
import { combineChanges } from "../core/file-changes.ts";
import type { Settings } from "../core/settings.ts";
import type { Lease } from "../store/coordination/leases.ts";
import type { RunConfig } from "./config/load-config.ts";
import type { StepContext } from "./context.ts";
import type { OnEvent, RunEvent } from "./events.ts";
import type { RunHost } from "./host.ts";
import { Journal } from "./journal.ts";
import { hookListeners } from "./listeners/hooks.ts";
import {
  type Extensions,
  emit,
  extensionTargetOf,
  type Listener,
  type Listeners,
  noExtensions,
} from "./listeners/listeners.ts";
import type { EventAt, PointName } from "./listeners/points.ts";
import { reviseSystemPrompt } from "./listeners/revisions.ts";

/** What a holder keeps from one step to the next. But for the journal, all of it can be made again. */
export class RunKit implements AsyncDisposable {
  readonly journal: Journal;
  readonly #host: RunHost;
  readonly #onEvent: OnEvent;
  #config: { key: string; config: RunConfig } | undefined;
  #extensions: { key: string; extensions: Extensions; attached: Disposable } | undefined;
  #listeners: Listeners | undefined;
  #told: Promise<unknown> = Promise.resolve();
  readonly #announced = new Set<string>();

  private constructor(host: RunHost, journal: Journal, onEvent: OnEvent) {
    this.#host = host;
    this.journal = journal;
    this.#onEvent = onEvent;
  }

  static async open(
    host: RunHost,
    sessionId: string,
    lease: Lease,
    onEvent: OnEvent = () => {},
    earlier?: Journal,
  ): Promise<RunKit> {
    const journal = await Journal.open(
      host.store,
      sessionId,
      lease,
      (entry) => kit.#publish({ type: "entry", entry }),
      earlier,
    );
    const kit: RunKit = new RunKit(host, journal, onEvent);
    return kit;
  }

  /** Puts the extensions that `settings` name in force. Rejects if one fails to load. */
  async loadExtensions(settings: Settings, { takesInput = true } = {}): Promise<void> {
    const key = JSON.stringify(settings.extensions ?? []);
    if (this.#extensions?.key === key && !this.#extensions.extensions.isStale) return;
    if (this.#extensions) await this.putAway(); // It has the tools of the ones before.
    const extensions = await this.#host.extensionsOf(
      await extensionTargetOf(this.#host.store.db, { ...this.journal.session, settings }),
    );
    this.#extensions?.attached[Symbol.dispose]();
    this.#extensions = { key, extensions, attached: extensions.attach({ journal: this.journal, takesInput }) };
    await extensions.start();
  }

  /** `isStopped` is for the steps that carry out a stop. They are not cut short, but extensions may not hold them up. */
  contextFor(signal: AbortSignal, { isStopped = false } = {}): StepContext {
    const { journal } = this;
    const host = this.#host;
    const listenersAt = <Name extends PointName>(name: Name): Listener<Name>[] => {
      const { agent } = journal.session.settings;
      const hooks = agent.inCode && host.agents.get(agent.name)?.hooks;
      const hook = hooks ? hookListeners(hooks, journal)[name] : undefined;
      const theirs = (this.#extensions?.extensions.listenersAt(name) ?? []).map(
        (listener): Listener<Name> => (isStopped ? (event) => listener(event, AbortSignal.abort()) : listener),
      );
      // The hook goes first, so that a guard sees the arguments that the call will really have.
      return [...(hook ? [hook] : []), ...theirs];
    };
    this.#listeners = { listenersAt, signal, notify: host.caller.notify };
    const context: StepContext = {
      ...{ host, journal, signal, listeners: this.#listeners },
      publish: (event) => this.#publish(event),
      emit: (name, event) => this.#emit(name, event),
      config: () => this.#configFor(context),
    };
    return context;
  }

  /** Tells of a run's start and of each turn's, once; and again after a crash at that point, so that none is missed. */
  async announceTurn(context: StepContext, { callsModel }: { callsModel: boolean }): Promise<void> {
    const { id = "", turns = 0 } = this.journal.state.run ?? {};
    const isFirst = (key: string) => this.#announced.size < this.#announced.add(key).size;
    if (turns === 0 && isFirst(id)) {
      // That point is asked as the config is loaded, and must come first.
      if (callsModel && context.listeners.listenersAt("before_agent_start").length > 0) await context.config();
      await this.#emit("agent_start", {});
    }
    if (callsModel && isFirst(`${id} ${turns}`)) await this.#emit("turn_start", { turn: turns + 1 });
  }

  /** Does a step that may finish a turn, and tells of it if it has. */
  async withTurnEnd(step: () => Promise<void>): Promise<void> {
    const before = this.journal.state;
    await step();
    const { entries, state } = this.journal;
    if (
      !state.run ||
      state.openCalls.length > 0 ||
      (before.openCalls.length === 0 && before.run?.turns === state.run.turns)
    )
      return;
    const [reply, ...rest] = entries.slice(entries.findLastIndex((entry) => entry.kind === "assistant"));
    if (reply?.kind !== "assistant") return;
    await this.#emit("turn_end", {
      turn: state.run.turns,
      toolCallCount: callsOf(reply).length,
      usage: reply.usage,
      ...combineChanges(rest),
    });
  }

  /** Resolves when the listeners have heard all that has happened so far. */
  async heard(): Promise<void> {
    await this.#told;
  }

  /** Ends the agent's MCP servers. */
  async putAway(): Promise<void> {
    const config = this.#config?.config;
    this.#config = undefined;
    await config?.[Symbol.asyncDispose]();
  }

  /** Called before the lease is let go, so that no extension writes through a journal that has lost it. */
  detach(): void {
    this.#extensions?.attached[Symbol.dispose]();
    this.#extensions = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.heard();
    this.detach();
    await this.putAway();
  }

  async #configFor(context: StepContext): Promise<RunConfig> {
    const { state, session } = this.journal;
    const key = JSON.stringify([state.run?.id, state.run?.tools, session.settings]);
    if (this.#config?.key === key) return this.#config.config;
    await this.putAway();
    const config = await (await import("./config/load-config.ts")).loadRunConfig(
      context,
      this.#extensions?.extensions ?? noExtensions,
    );
    this.#config = { key, config };
    context.signal.throwIfAborted(); // A stop may have cut the loading short.
    const system = await reviseSystemPrompt(context, config.request.system);
    this.#config = { key, config: { ...config, request: { ...config.request, system } } };
    return this.#config.config;
  }

  #publish(event: RunEvent): void {
    this.#onEvent(event);
    if (event.type === "text" || event.type === "reasoning")
      void this.#emit("message_update", { kind: event.type, delta: event.delta });
    if (event.type !== "entry") return;
    const { entry } = event;
    if (entry.kind === "compaction") void this.#emit("session_compact", { entry });
    if (entry.kind === "user" || entry.kind === "assistant" || entry.kind === "tool_result")
      void this.#emit("message_end", { entry });
  }

  /** Watchers hear one thing at a time, in order, while the reply goes on streaming. */
  #emit<Name extends PointName>(name: Name, event: EventAt<Name>): Promise<void> {
    const listeners = this.#listeners;
    if (!listeners || listeners.listenersAt(name).length === 0) return Promise.resolve();
    // A slow watcher may be many deltas behind, and a stop does not wait for it to catch up.
    const isMoot = () => name === "message_update" && listeners.signal?.aborted;
    const telling = this.#told.then(() => (isMoot() ? undefined : emit(listeners, name, event)));
    this.#told = telling.catch(() => {});
    return telling;
  }
}
