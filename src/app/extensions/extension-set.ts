import { withStopGrace } from "../../core/async/abort.ts";
import type { Entry } from "../../core/entries.ts";
import { messageOf, OffshootError } from "../../core/errors.ts";
import { didYouMean } from "../../core/text/suggest.ts";
import {
  type Extensions,
  emit,
  type HeldSession,
  type Listener,
  type Listeners,
} from "../../loop/listeners/listeners.ts";
import type { EventAt, EventName, PointName } from "../../loop/listeners/points.ts";
import type { Model } from "../../models/model.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import type { Tool } from "../../tools/tool.ts";
import { viewEntry } from "../../views/entry.ts";
import { checkTool, ensure } from "../definitions/check.ts";
import { convertTool } from "../definitions/convert.ts";
import type { SessionBinding } from "./binding.ts";
import { failedToLoad, type LoadedExtension, placeOf } from "./load.ts";
import { checkProvider, modelFrom } from "./providers.ts";
import type { CommandDefinition, ExtensionApi, ExtensionContext, ProviderDefinition, Ui } from "./types.ts";

/** A record and not a list, so that a new point does not compile until it is here. */
const eventNames = Object.keys({
  ...{ input: 0, before_agent_start: 0, context: 0, tool_call: 0, tool_result: 0 },
  ...{ agent_start: 0, agent_end: 0, agent_settled: 0, turn_start: 0, turn_end: 0, message_update: 0, message_end: 0 },
  ...{ session_before_compact: 0, session_compact: 0, session_before_rewind: 0, session_before_fork: 0 },
  ...{ session_before_switch: 0, session_start: 0, session_shutdown: 0 },
} satisfies Record<EventName, 0>);

/** How long `session_shutdown` may take before its `signal` is aborted. Nothing else could end it. */
const shutdownWaitMs = 10_000;

type Handler = (event: object, context: ExtensionContext) => unknown;

/** Some extensions, as set up for one session. After `invalidate`, all that they were given throws. */
export class ExtensionSet implements Extensions, Listeners {
  readonly tools: Tool[] = [];
  readonly commands = new Map<string, CommandDefinition & { readonly extension: string }>();
  readonly #runtime: Runtime;
  readonly #ui: Ui;
  readonly #handlers = new Map<string, { extension: string; handler: Handler }[]>();
  readonly #providers = new Map<string, ProviderDefinition>();
  readonly #models = new Map<string, Promise<Model>>();
  readonly #life = new AbortController();
  readonly #closing: AbortSignal;
  #binding: SessionBinding | undefined;
  #phase: "set_up" | "started" | "shut_down" = "set_up";

  constructor(runtime: Runtime, ui: Ui, closing: AbortSignal) {
    this.#closing = closing;
    this.#runtime = runtime;
    this.#ui = ui;
  }

  get isStale(): boolean {
    return this.#life.signal.aborted;
  }

  async setUp(extensions: readonly LoadedExtension[]): Promise<void> {
    for (const { name, setUp } of extensions) {
      try {
        await setUp(this.apiFor(name));
      } catch (cause) {
        this.invalidate();
        throw failedToLoad(name, cause);
      }
    }
  }

  /** Extensions may be set up before their session exists, since they may provide its model. */
  bind(binding: SessionBinding): void {
    this.#binding = binding;
  }

  async start(event: EventAt<"session_start"> = { reason: "startup" }): Promise<void> {
    if (this.#phase !== "set_up") return;
    this.#phase = "started";
    await emit(this, "session_start", event);
  }

  async shutDown(event: EventAt<"session_shutdown">): Promise<void> {
    const hadStarted = this.#phase === "started";
    this.#phase = "shut_down";
    if (!hadStarted) return;
    const { listenersAt, notify } = this;
    const patience = new AbortController();
    using _ = setTimeout(() => patience.abort(), shutdownWaitMs);
    await emit({ listenersAt, notify, signal: patience.signal }, "session_shutdown", event);
  }

  /** Stops the runs that these extensions have started, and lets them start no more. */
  async leave(): Promise<void> {
    await this.#binding?.leave();
  }

  invalidate(): void {
    this.#life.abort();
  }

  readonly notify = (text: string): void => this.#runtime.caller.notify(text);

  readonly listenersAt = <Name extends PointName>(name: Name): Listener<Name>[] =>
    (this.#handlers.get(name) ?? []).map(({ extension, handler }) => async (event, signal, runContext) => {
      // The holder loads the extensions that replace these at its next step. Until then, a guard that cannot be asked says no.
      if (this.isStale) return name === "tool_call" ? { block: true, reason: "its guard was reloaded." } : undefined;
      // Outside a run there is no stop, so closing is what ends the wait for a handler.
      const context = this.context(signal ?? this.#closing, { runContext });
      const answer = await this.call(extension, `its ${name} handler`, context.signal, () =>
        handler({ type: name, ...viewed(event) }, context),
      );
      // Watchers often return whatever their last expression gave.
      return typeof answer === "object" && answer ? answer : undefined;
    }) as Listener<Name>[];

  /** Runs an extension's code. What it throws is given the extension's file and line. */
  async call(extension: string, what: string, signal: AbortSignal, work: () => unknown): Promise<unknown> {
    try {
      return await withStopGrace(signal, work);
    } catch (cause) {
      const message = `The extension ${placeOf(extension, cause)} threw in ${what}: ${messageOf(cause)}`;
      throw new OffshootError("extension_failed", message, "Fix the extension, or move it away.", { cause });
    } finally {
      await this.#binding?.settled;
    }
  }

  async modelFor(id: string): Promise<Model | undefined> {
    const [, name = "", modelId = ""] = id.match(/^([^/]+)\/(.+)$/s) ?? [];
    const provider = this.#providers.get(name);
    if (provider && !this.#models.has(id))
      this.#models.set(id, modelFrom(name, provider, modelId, this.#runtime.caller.env));
    return this.#models.get(id);
  }

  attach(held: HeldSession): Disposable {
    const binding = this.#binding;
    if (binding) binding.held = held;
    return {
      [Symbol.dispose]() {
        if (binding?.held === held) binding.held = undefined;
      },
    };
  }

  /** `more` is added to the context, and goes stale with it. */
  context<More extends object = object>(signal?: AbortSignal, more?: More): ExtensionContext & More {
    const { cwd, sessionId } = this.#bound;
    const both = signal ? AbortSignal.any([signal, this.#life.signal]) : this.#life.signal;
    const context: ExtensionContext = {
      ...{ cwd, sessionId, signal: both },
      ui: this.#guarded(this.#ui),
      entries: () => this.#bound.entries(),
      exec: (command, { timeoutMs } = {}) => this.#bound.exec(command, both, timeoutMs),
    };
    return this.#guarded(Object.assign(context, more));
  }

  apiFor(extension: string): ExtensionApi {
    return this.#guarded<ExtensionApi>({
      on: (name, handler) => {
        ensure(
          eventNames.includes(name),
          `There is no event '${name}'. ${didYouMean(String(name), eventNames)}`,
          "See docs/extensions.md.",
        );
        ensure(
          typeof handler === "function",
          `The handler for '${name}' is not a function.`,
          "Pass (event, ctx) => { … }.",
        );
        this.#handlers.set(name, [...(this.#handlers.get(name) ?? []), { extension, handler: handler as Handler }]);
      },
      registerTool: (tool) => {
        checkTool(tool);
        ensure(
          !this.tools.some(({ name }) => name === tool.name),
          `Two extensions' tools are named '${tool.name}'.`,
          "Rename one.",
        );
        this.tools.push(convertTool(tool));
      },
      registerCommand: (name, command) => {
        ensure(
          typeof name === "string" && /^[\w:-]+$/.test(name) && typeof command?.handler === "function",
          `'${name}' is not a command.`,
          "Pass a name with no slash, and { handler }.",
        );
        ensure(!this.commands.has(name), `Two extensions' commands are named '${name}'.`, "Rename one.");
        this.commands.set(name, { ...command, extension });
      },
      registerProvider: (name, provider) => {
        checkProvider(name, provider);
        this.#providers.set(name, provider);
        this.#models.clear();
      },
      sendUserMessage: (text, { steer = false } = {}) => this.#bound.sendUserMessage(text, steer),
      appendEntry: (customType, data) => this.#bound.appendEntry(customType, data),
      setLabel: (ref, label) => this.#bound.setLabel(ref, label),
    });
  }

  get #bound(): SessionBinding {
    ensure(
      this.#binding,
      "There is no session yet while an extension is being set up.",
      "Do this in a handler, such as that of session_start.",
    );
    return this.#binding;
  }

  /** `object`, on which any property, and any method even if it was taken off earlier, throws once we are stale. */
  #guarded<Target extends object>(object: Target): Target {
    const checkFresh = () => {
      if (!this.isStale) return;
      throw new OffshootError(
        "stale_context",
        "This api or ctx belongs to a session that has been replaced or reloaded. Use the ctx that withSession is given.",
        "Pass { withSession } to newSession, switchSession, fork or reload, and do the rest of the work there.",
      );
    };
    return new Proxy(object, {
      get(target, key) {
        if (!(key in target)) return undefined; // `await` asks for `then`.
        checkFresh();
        const value: unknown = Reflect.get(target, key);
        if (typeof value !== "function" || !Object.hasOwn(target, key)) return value;
        return (...args: unknown[]) => {
          checkFresh();
          return value.apply(target, args);
        };
      },
    });
  }
}

/** An event with its entries in their public form. */
function viewed(event: object & { entry?: Entry; entries?: readonly Entry[] }): object {
  const { entry, entries } = event;
  return {
    ...event,
    ...(entry && { entry: viewEntry(entry) }),
    ...(entries && { entries: entries.map((each) => viewEntry(each)) }),
  };
}
