// Which extensions serve which session in this process. Every surface asks here, so that none can bypass them.
import { toFailure } from "../../core/errors.ts";
import type { Extensions, ExtensionTarget } from "../../loop/listeners/listeners.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { SessionBinding } from "./binding.ts";
import { ExtensionSet } from "./extension-set.ts";
import { type LoadedExtension, loadExtensions } from "./load.ts";
import type { Extension, Ui } from "./types.ts";

/** Past this, the extensions of the session used longest ago are shut down. They are set up again at need. */
const maxServedSessions = 1000;

/** What a host adds for its own session, and for that session's subagents. */
export interface GivenExtensions {
  readonly extensions: readonly (Extension | string)[];
  readonly ui?: Partial<Ui>;
}

interface Served {
  readonly set: Promise<ExtensionSet>;
  /** Set if a host manages these extensions. */
  readonly additions?: GivenExtensions;
  /** Identifies the files that the set was loaded from. */
  readonly key?: string;
}

export class ExtensionRegistry implements AsyncDisposable {
  readonly #runtime: Runtime;
  readonly #given: GivenExtensions;
  /** By session, with the most recently used last. */
  readonly #served = new Map<string, Served>();
  /** For each subagent that has a host's additions, that host's session. */
  readonly #hostedUnder = new Map<string, string>();
  readonly #closing: AbortSignal;
  /** Set up for a session that was about to be made, and kept for it so that each extension is set up once. */
  #early: { key: string; set: Promise<ExtensionSet> } | undefined;

  constructor(runtime: Runtime, given: GivenExtensions, closing: AbortSignal) {
    this.#closing = closing;
    this.#runtime = runtime;
    this.#given = given;
  }

  /** Rejects if one of them fails to load. */
  async of(target: ExtensionTarget): Promise<Extensions> {
    const { id } = target;
    if (id === undefined) {
      const key = keyOf(target);
      if (this.#early?.key !== key) this.#early = { key, set: this.load(target).then((loaded) => this.setUp(loaded)) };
      return this.#early.set.catch((error: unknown) => {
        this.#early = undefined;
        throw error;
      });
    }
    const known = this.#served.get(id);
    if (known && !known.additions && known.key !== keyOf(target)) await this.release(id);
    const served = this.#served.get(id) ?? { set: this.#start(id, target), key: keyOf(target) };
    this.#served.delete(id);
    this.#served.set(id, served);
    if (!served.additions) served.set.catch(() => this.#served.get(id) === served && this.#served.delete(id));
    const [oldest] =
      [...(this.#served.size > maxServedSessions ? this.#served : [])].find(([, { additions }]) => !additions) ?? [];
    if (oldest) await this.release(oldest);
    return served.set;
  }

  load(target: ExtensionTarget, additions?: GivenExtensions): Promise<LoadedExtension[]> {
    return loadExtensions(this.#runtime, target, [...this.#given.extensions, ...(additions?.extensions ?? [])]);
  }

  async setUp(
    loaded: readonly LoadedExtension[],
    additions?: GivenExtensions,
    session?: SessionRecord,
  ): Promise<ExtensionSet> {
    const nobody: Ui = {
      confirm: async () => false,
      select: async () => undefined,
      input: async () => undefined,
      notify: (text) => this.#runtime.caller.notify(text),
    };
    const set = new ExtensionSet(this.#runtime, { ...nobody, ...this.#given.ui, ...additions?.ui }, this.#closing);
    if (session) await this.bind(set, session);
    await set.setUp(loaded);
    return set;
  }

  async bind(set: ExtensionSet, { id, sandboxId }: SessionRecord): Promise<void> {
    const cwd = sandboxId ? (await openSandbox(this.#runtime, sandboxId)).folder : this.#runtime.caller.cwd;
    set.bind(new SessionBinding(this.#runtime, id, cwd));
  }

  /** A host takes charge of a session's extensions, and itself emits their start and shutdown events. */
  async assign(sessionId: string, set: Promise<ExtensionSet>, additions: GivenExtensions): Promise<void> {
    const releasing = this.release(sessionId);
    this.#served.set(sessionId, { set, additions });
    await releasing;
  }

  /** Undefined unless the session is a host's current one. */
  givenTo(sessionId: string): GivenExtensions | undefined {
    return this.#served.get(sessionId)?.additions;
  }

  async release(sessionId: string): Promise<void> {
    const served = this.#served.get(sessionId);
    this.#served.delete(sessionId);
    this.#hostedUnder.delete(sessionId);
    for (const [child, hosted] of this.#hostedUnder) if (hosted === sessionId) await this.release(child);
    const set = await served?.set.catch(() => undefined);
    await set?.shutDown({ reason: "quit" });
    set?.invalidate();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const id of [...this.#served.keys()])
      await this.release(id).catch((error: unknown) => this.#runtime.caller.notify(toFailure(error).message));
  }

  async #start(id: string, target: ExtensionTarget): Promise<ExtensionSet> {
    const { db } = this.#runtime.store;
    const session = await getSession(db, { id });
    let additions: GivenExtensions | undefined;
    for (
      let above = session?.parent;
      above && !additions;
      above = (await getSession(db, { id: above.sessionId }))?.parent
    ) {
      additions = this.#served.get(above.sessionId)?.additions;
      if (additions) this.#hostedUnder.set(id, above.sessionId);
    }
    const early = !additions && this.#early?.key === keyOf(target) ? this.#early.set : undefined;
    if (early) this.#early = undefined;
    const set = await (early ?? this.setUp(await this.load(target, additions), additions, session));
    if (early && session) await this.bind(set, session);
    return set;
  }
}

const keyOf = ({ repository, settings }: ExtensionTarget) => JSON.stringify([repository, settings.extensions ?? []]);
