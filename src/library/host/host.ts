import { ensure } from "../../app/definitions/check.ts";
import type { ExtensionSet } from "../../app/extensions/extension-set.ts";
import type { LoadedExtension } from "../../app/extensions/load.ts";
import type { ExtensionRegistry, GivenExtensions } from "../../app/extensions/registry.ts";
import type { Replaced, ReplaceOptions, Replacing } from "../../app/extensions/types.ts";
import type { Scope } from "../../app/scope.ts";
import { busy, messageOf, OffshootError } from "../../core/errors.ts";
import { checkVeto, type ExtensionTarget, extensionTargetOf } from "../../loop/listeners/listeners.ts";
import type { EventAt, ReplacementReason } from "../../loop/listeners/points.ts";
import { findSession } from "../../sessions/find.ts";
import { forkSession } from "../../sessions/lifecycle/fork.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { HostedSession } from "./hosted-session.ts";
import { ReentrantQueue } from "./reentrant-queue.ts";

/** @internal */
export interface HostParts {
  readonly scope: Scope;
  readonly registry: ExtensionRegistry;
  readonly additions: GivenExtensions;
  /** What decides the extensions of a session that `create` makes. */
  readonly fresh: ExtensionTarget;
  /** Makes a session as the host was told to. Its model may be one that `extensions` provide. */
  create(extensions: ExtensionSet): Promise<SessionRecord>;
}

interface Target {
  readonly record: SessionRecord;
  readonly loaded: readonly LoadedExtension[];
}

/** Holds one current session for an interactive program, and replaces it in an order that extensions can rely on. */
export class Host implements Replacing, AsyncDisposable {
  readonly #parts: HostParts;
  readonly #queue = new ReentrantQueue();
  #session: HostedSession;
  #extensions: ExtensionSet;
  #current: Target;
  #beforeInvalidate: (() => unknown) | undefined;
  #rebind: ((session: HostedSession) => unknown) | undefined;
  #isDisposed = false;

  /** @internal */
  constructor(parts: HostParts, current: Target, extensions: ExtensionSet) {
    this.#parts = parts;
    this.#current = current;
    this.#session = this.#handleOn(current.record);
    this.#extensions = extensions;
  }

  get session(): HostedSession {
    return this.#session;
  }

  /** The commands that extensions have registered. `session.prompt("/name …")` runs one. */
  get commands(): { name: string; description: string }[] {
    return [...this.#extensions.commands].map(([name, { description = "" }]) => ({ name, description }));
  }

  /** Called in each replacement, while the old contexts still work. */
  setBeforeSessionInvalidate(callback: (() => unknown) | undefined): void {
    this.#beforeInvalidate = callback;
  }

  /** Called in each replacement, once the new session is current and before extensions get `session_start`. */
  setRebindSession(callback: ((session: HostedSession) => unknown) | undefined): void {
    this.#rebind = callback;
  }

  newSession(options: ReplaceOptions = {}): Promise<Replaced> {
    return this.#replace("new", options, async () => {
      if ((await checkVeto(this.#extensions, "session_before_switch", { reason: "new" })).cancelled) return undefined;
      const { registry, fresh, additions, create } = this.#parts;
      const loaded = await registry.load(fresh, additions);
      return { record: await create(this.#extensions), loaded };
    });
  }

  switchSession(sessionId: string, options: ReplaceOptions = {}): Promise<Replaced> {
    return this.#replace("resume", options, async (runtime) => {
      const event = { reason: "resume", targetSessionId: sessionId } as const;
      if ((await checkVeto(this.#extensions, "session_before_switch", event)).cancelled) return undefined;
      const record = await findSession(runtime, String(sessionId), { exact: true });
      if (record.id !== this.#session.id) checkNotHosted(this.#parts.registry, record);
      return { record, loaded: await this.#load(record) };
    });
  }

  async fork(entryId: string, options: Parameters<Replacing["fork"]>[1] = {}): ReturnType<Replacing["fork"]> {
    const { position = "before" } = options;
    ensure(position === "before" || position === "at", `position cannot be '${position}'.`, "Use 'before' or 'at'.");
    let selectedText: string | undefined;
    const { cancelled } = await this.#replace("fork", options, async (runtime) => {
      if ((await checkVeto(this.#extensions, "session_before_fork", { entryId, position })).cancelled) return undefined;
      const source = await this.#record();
      const loaded = await this.#load(source);
      const fork = await forkSession(runtime, source, {
        cut: position === "at" ? { at: entryId } : { before: entryId },
        consulted: true,
      });
      selectedText = fork.selectedText;
      return { record: fork.session, loaded };
    });
    return selectedText === undefined ? { cancelled } : { cancelled, selectedText };
  }

  async reload(options: ReplaceOptions = {}): Promise<void> {
    await this.#replace("reload", options, async () => {
      const record = await this.#record();
      return { record, loaded: await this.#load(record) };
    });
  }

  /** Stops a run in progress, and shuts the extensions down. The session stays in the store. */
  dispose(): Promise<void> {
    return this.#parts.scope.track(
      this.#queue.run(async () => {
        if (this.#isDisposed) return;
        this.#isDisposed = true;
        this.#parts.scope.hosts.delete(this);
        await this.#leave({ reason: "quit" });
      }),
    );
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  /** `openTarget` asks for vetoes, and does all that can fail. Until it returns a target, nothing has changed. */
  #replace(
    reason: ReplacementReason,
    { withSession }: ReplaceOptions,
    openTarget: (runtime: Runtime) => Promise<Target | undefined>,
  ): Promise<Replaced> {
    const { scope } = this.#parts;
    const replace = async (runtime: Runtime, allowNesting: () => void) => {
      if (this.#isDisposed)
        throw new OffshootError("closed", "This host has been disposed of.", "Make another with createHost().");
      const target = await openTarget(runtime);
      if (!target) return { cancelled: true };
      const previous = this.#current;
      const previousSessionId = previous.record.id;
      await this.#leave({ reason, targetSessionId: target.record.id });
      try {
        await this.#enter(target, { reason, previousSessionId });
      } catch (error) {
        // An extension threw as it was set up. The old code is known to work, so the old session continues with that.
        // If that throws too, the session refuses to run until a reload.
        await this.#report("Going back to the session", () =>
          this.#enter(previous, { reason: "reload", previousSessionId }),
        );
        throw error;
      }

      allowNesting();
      const { sendUserMessage, appendEntry, setLabel } = this.#extensions.apiFor("withSession");
      await withSession?.(
        this.#extensions.context(undefined, { ...this.#replacing(), sendUserMessage, appendEntry, setLabel }),
      );
      return { cancelled: false };
    };
    return scope.run((runtime) => this.#queue.run((allowNesting) => replace(runtime, allowNesting)));
  }

  async #enter(target: Target, event: EventAt<"session_start">): Promise<void> {
    const { registry, additions } = this.#parts;
    const { record, loaded } = target;
    const settingUp = registry.setUp(loaded, additions, record);
    try {
      await Promise.all([registry.assign(record.id, settingUp, additions), settingUp]);
    } catch (error) {
      if (record.id !== this.#session.id) await registry.release(record.id);
      throw error;
    }
    this.#extensions = await settingUp;
    this.#current = target;
    this.#session = this.#handleOn(record);
    await this.#report("rebindSession", () => this.#rebind?.(this.#session));
    await this.#extensions.start(event);
  }

  async #leave(event: { reason: ReplacementReason | "quit"; targetSessionId?: string }): Promise<void> {
    const { scope, registry } = this.#parts;
    const { id } = this.#session;
    await Promise.all([this.#extensions.leave(), this.#session.leave()]);
    // A run that another process is advancing is not ours to stop.
    await this.#report("Stopping the run", async () => {
      if (scope.runtime.store.leases.holds(sessionResource(id))) await scope.runtime.runs.stop(await this.#record());
    });
    await this.#extensions.shutDown(event);
    await this.#report("beforeSessionInvalidate", () => this.#beforeInvalidate?.());
    this.#extensions.invalidate();
    await registry.release(id);
  }

  /** Past the point of no return, a failure becomes a notice and the replacement continues. */
  async #report(what: string, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.#parts.scope.runtime.caller.notify(`${what} failed: ${messageOf(error)}`);
    }
  }

  #handleOn(record: SessionRecord): HostedSession {
    const session: HostedSession = new HostedSession(this.#parts.scope, record, async (text) => {
      const [, name = "", args = ""] = text.match(/^\/(\S+)\s*(.*)$/s) ?? [];
      const extensions = this.#extensions;
      const command = session === this.#session && !this.#isDisposed && extensions.commands.get(name);
      if (!command) return false;
      // A command that replaces the session must not be stopped by that.
      await extensions.call(command.extension, `/${name}`, this.#parts.scope.signal, () =>
        command.handler(args.trim(), extensions.context(undefined, this.#replacing())),
      );
      return true;
    });
    return session;
  }

  #replacing(): Replacing {
    return {
      newSession: (options) => this.newSession(options),
      switchSession: (id, options) => this.switchSession(id, options),
      fork: (entryId, options) => this.fork(entryId, options),
      reload: (options) => this.reload(options),
    };
  }

  #record(): Promise<SessionRecord> {
    return findSession(this.#parts.scope.runtime, this.#session.id, { exact: true });
  }

  async #load(record: SessionRecord): Promise<LoadedExtension[]> {
    const { scope, registry, additions } = this.#parts;
    return registry.load(await extensionTargetOf(scope.runtime.store.db, record), additions);
  }
}

export function checkNotHosted(registry: ExtensionRegistry, { id, name }: SessionRecord): void {
  if (registry.givenTo(id))
    throw busy(`${name} is the current session of another host.`, "Dispose of that host first.");
}
