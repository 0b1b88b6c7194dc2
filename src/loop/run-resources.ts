import { Serial } from "../core/async/serial.ts";
import { type Carried, runContextOf } from "../core/carried.ts";
import { callsOf, type Entry } from "../core/entries.ts";
import { combineChanges } from "../core/file-changes.ts";
import type { Step } from "../core/next-step.ts";
import type { Settings } from "../core/settings.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { RunTracer } from "../tracing/run-tracer.ts";
import type { DriverPort, LoopRuntime, RunConfig, StepContext } from "./context.ts";
import { extensionsFor } from "./context.ts";
import type { OnEvent, RunEvent } from "./events.ts";
import { Journal } from "./journal.ts";
import { hookListeners } from "./listeners/hooks.ts";
import { type Extensions, emit, type Listener, type Listeners, noExtensions } from "./listeners/listeners.ts";
import type { EventAt, PointName } from "./listeners/points.ts";
import { reviseSystemPrompt } from "./listeners/revisions.ts";
import { UnfinishedReplies } from "./unfinished-replies.ts";

export interface HolderOptions {
  readonly onEvent?: OnEvent;
  readonly onWaiting?: StepContext["onWaiting"];
  /** The journal from this holder's last call. The entries that it has read are not read again. */
  readonly earlier?: Journal;
}

interface StepOptions {
  /** The step carries out a stop. It is not cut short, but extensions may not delay it. */
  readonly isStopped?: boolean;
  /** The run that the step belongs to, or the prompt that starts it. */
  readonly run?: { readonly carried?: Carried };
}

/** What a lease holder keeps from one step to the next. Except for the journal, all of it can be made again. */
export class RunResources implements AsyncDisposable {
  readonly journal: Journal;
  readonly #runtime: LoopRuntime;
  readonly #driver: DriverPort;
  readonly #options: HolderOptions;
  readonly #tracer: RunTracer;
  #config: { key: string; config: RunConfig } | undefined;
  #extensions: { key: string; extensions: Extensions; attached: Disposable } | undefined;
  #listeners: Listeners | undefined;
  readonly #unfinished = new UnfinishedReplies();
  readonly #emits = new Serial();
  readonly #startsEmitted = new Set<string>();

  private constructor(runtime: LoopRuntime, journal: Journal, driver: DriverPort, options: HolderOptions) {
    this.#runtime = runtime;
    this.journal = journal;
    this.#driver = driver;
    this.#options = options;
    this.#tracer = new RunTracer(journal, runtime.caller.env);
  }

  static async open(
    runtime: LoopRuntime,
    sessionId: string,
    lease: Lease,
    { mayAskEarly = () => false, ...options }: HolderOptions & { mayAskEarly?: () => boolean },
  ): Promise<RunResources> {
    const onEntry = (entry: Entry) => resources.#publish({ type: "entry", entry });
    const driver = await runtime.openDriver({ mayAskEarly });
    await driver.catchUp(runtime, sessionId, lease);
    const journal = await Journal.open(runtime.store, sessionId, lease, onEntry, options.earlier);
    const resources: RunResources = new RunResources(runtime, journal, driver, options);
    return resources;
  }

  /** A prompt brings its own settings. A broken extension keeps a run from continuing, but not from ending. */
  async loadExtensionsFor(step: Step): Promise<void> {
    const settings = { ...this.journal.session.settings, ...(step.kind === "deliver" && step.row.input.settings) };
    await this.loadExtensions(settings).catch((error: unknown) => {
      if (step.kind !== "stop" && step.kind !== "close") throw error;
    });
  }

  /** Loads and starts the extensions that `settings` name. Rejects if one fails to load. */
  async loadExtensions(settings: Settings, { takesInput = true } = {}): Promise<void> {
    const key = JSON.stringify(settings.extensions ?? []);
    if (this.#extensions?.key === key && !this.#extensions.extensions.isStale) return;
    if (this.#extensions) await this.closeConfig(); // The config has the earlier extensions' tools.
    const extensions = await extensionsFor(this.#runtime, { ...this.journal.session, settings });
    this.#extensions?.attached[Symbol.dispose]();
    this.#extensions = { key, extensions, attached: extensions.attach({ journal: this.journal, takesInput }) };
    await extensions.start();
  }

  contextFor(signal: AbortSignal, { isStopped, run }: StepOptions = {}): StepContext {
    const { journal } = this;
    const runtime = this.#runtime;
    const listenersAt = <Name extends PointName>(name: Name): Listener<Name>[] => {
      const { agent } = journal.session.settings;
      const hooks = agent.inCode && runtime.agents.get(agent.name)?.hooks;
      const hook = hooks ? hookListeners(hooks, journal)[name] : undefined;
      const ofExtensions = (this.#extensions?.extensions.listenersAt(name) ?? []).map(
        (listener): Listener<Name> =>
          (event, signal) =>
            listener(event, isStopped ? AbortSignal.abort() : signal, runContextOf(run)),
      );
      // The hook goes first, so that a guard sees the arguments that the call will really have.
      return [...(hook ? [hook] : []), ...ofExtensions];
    };
    this.#listeners = { listenersAt, signal, notify: runtime.caller.notify };
    const context: StepContext = {
      runtime,
      journal,
      signal,
      driver: this.#driver,
      unfinished: this.#unfinished,
      tracer: this.#tracer,
      listeners: this.#listeners,
      onWaiting: this.#options.onWaiting,
      publish: (event) => {
        const { run } = journal.state;
        this.#publish({ ...event, runId: run?.phase === "open" ? run.id : null });
      },
      emit: (name, event) => this.#emit(name, event),
      config: () => this.#configFor(context),
    };
    return context;
  }

  /** Emits `agent_start` and `turn_start` once each, or again after a crash at that point, so that none is missed. */
  async emitTurnStart(context: StepContext, { callsModel }: { callsModel: boolean }): Promise<void> {
    const { id = "", turns = 0 } = this.journal.state.run ?? {};
    const isFirst = (key: string) => this.#startsEmitted.size < this.#startsEmitted.add(key).size;
    if (turns === 0 && isFirst(id)) {
      // `before_agent_start` is emitted as the config is loaded, and must come first.
      if (callsModel && context.listeners.listenersAt("before_agent_start").length > 0) await context.config();
      await this.#emit("agent_start", {});
    }
    if (callsModel && isFirst(`${id} ${turns}`)) await this.#emit("turn_start", { turn: turns + 1 });
  }

  /** Performs a step that may finish a turn, and emits `turn_end` if it did. */
  async withTurnEnd(step: () => Promise<void>): Promise<void> {
    const before = this.journal.state;
    await step();
    const { entries, state } = this.journal;
    const isSameTurn = before.openCalls.length === 0 && before.run?.turns === state.run?.turns;
    if (!state.run || state.openCalls.length > 0 || isSameTurn) return;
    const [reply, ...rest] = entries.slice(entries.findLastIndex((entry) => entry.kind === "assistant"));
    if (reply?.kind !== "assistant") return;
    await this.#emit("turn_end", {
      turn: state.run.turns,
      toolCallCount: callsOf(reply).length,
      usage: reply.usage,
      ...combineChanges(rest),
    });
  }

  /** Resolves when the listeners have handled every event so far. */
  async flushEvents(): Promise<void> {
    await this.#emits.idle;
  }

  /** Ends the agent's MCP servers. */
  async closeConfig(): Promise<void> {
    const config = this.#config?.config;
    this.#config = undefined;
    await config?.[Symbol.asyncDispose]();
  }

  /** Call this before releasing the lease, so that no extension writes through a journal that has lost it. */
  detachExtensions(): void {
    this.#extensions?.attached[Symbol.dispose]();
    this.#extensions = undefined;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#driver[Symbol.dispose]();
    this.#tracer[Symbol.dispose]();
    await this.flushEvents();
    this.detachExtensions();
    await this.closeConfig();
  }

  async #configFor(context: StepContext): Promise<RunConfig> {
    const { state, session } = this.journal;
    const key = JSON.stringify([state.run?.id, state.run?.tools, session.settings]);
    const loaded = this.#config;
    if (loaded?.key === key) {
      const changed = await loaded.config.changedTools(context.signal);
      const { config } = loaded;
      if (changed)
        loaded.config = { ...config, agent: changed.agent, request: { ...config.request, tools: changed.tools } };
      return loaded.config;
    }
    await this.closeConfig();
    const { loadRunConfig } = await import("./config/load-config.ts");
    const config = await loadRunConfig(context, this.#extensions?.extensions ?? noExtensions);
    this.#config = { key, config };
    context.signal.throwIfAborted(); // A stop may have cut the loading short.
    const system = await reviseSystemPrompt(context, config.request.system);
    this.#config = { key, config: { ...config, request: { ...config.request, system } } };
    return this.#config.config;
  }

  #publish(event: RunEvent): void {
    this.#unfinished.observe(event);
    if (event.type === "tool_start") this.#tracer.onCallStart(event.callIndex);
    if (event.type === "entry") this.#tracer.onEntry(event.entry);
    this.#options.onEvent?.(event);
    if (event.type === "text" || event.type === "reasoning")
      void this.#emit("message_update", { kind: event.type, delta: event.delta });
    if (event.type !== "entry") return;
    const { entry } = event;
    if (entry.kind === "compaction") void this.#emit("session_compact", { entry });
    if (entry.kind === "user" || entry.kind === "assistant" || entry.kind === "tool_result")
      void this.#emit("message_end", { entry });
  }

  /** Listeners get one event at a time, in order, while the reply keeps streaming. */
  #emit<Name extends PointName>(name: Name, event: EventAt<Name>): Promise<void> {
    const listeners = this.#listeners;
    if (!listeners || listeners.listenersAt(name).length === 0) return Promise.resolve();
    // A slow listener may be many deltas behind, and a stop does not wait for it to catch up.
    const isObsolete = () => name === "message_update" && listeners.signal?.aborted;
    return this.#emits.run(() => (isObsolete() ? undefined : emit(listeners, name, event)));
  }
}
