import type { ModelChooser } from "../../agents/agent.ts";
import { newId } from "../../core/ids.ts";
import { referenceIn, referTo } from "../../core/model-references.ts";
import type { Model } from "../../models/model.ts";
import { storedModelKeys } from "../../store/conversation/model-keys.ts";
import type { Db } from "../../store/db/schema.ts";

/** The operation that was given a model has this long to store its reference. */
const storingMs = 10 * 60_000;
const minSizeToPrune = 1000;

/** An object keeps its key when it is given again, also to a later `open()` in this process. */
const keys = new WeakMap<object, string>();

/** The models that a program has given as objects or functions, in place of an agent's own. */
export class GivenModels {
  readonly #db: Db;
  readonly #byKey = new Map<string, { readonly model: Model | ModelChooser; keepUntil: number }>();
  #sizeToPrune = minSizeToPrune;

  constructor(db: Db) {
    this.#db = db;
  }

  get size(): number {
    return this.#byKey.size;
  }

  get(key: string): Model | ModelChooser | undefined {
    return this.#byKey.get(key)?.model;
  }

  /** Returns what a session stores in order to find this very model, and never another of its id. */
  async add(model: Model | ModelChooser): Promise<string> {
    const key = keys.get(model) ?? newId();
    keys.set(model, key);
    const keepUntil = Math.max(Date.now() + storingMs, this.#byKey.get(key)?.keepUntil ?? 0);
    this.#byKey.set(key, { model, keepUntil });
    // A server may make a new object for each request.
    if (this.size >= this.#sizeToPrune) await this.prune();
    return referTo(model.id, { kind: "given", key });
  }

  /** For a caller that may store the reference at any later time. */
  keep(reference: string): void {
    const found = this.#byKey.get(referenceIn(reference)?.key ?? "");
    if (found) found.keepUntil = Infinity;
  }

  /** Forgets those that nothing in the store refers to. It reads whole tables, so the size must double before the next time. */
  async prune(now = Date.now()): Promise<void> {
    this.#sizeToPrune = 2 * Math.max(this.size, minSizeToPrune);
    const stored = await storedModelKeys(this.#db);
    for (const [key, { keepUntil }] of this.#byKey) if (keepUntil < now && !stored.has(key)) this.#byKey.delete(key);
    this.#sizeToPrune = Math.max(2 * this.size, minSizeToPrune);
  }
}
