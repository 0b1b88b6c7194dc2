// The one mechanism under an agent's hooks and extensions' events: listeners at a point, called in order.
import { toFailure } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import type { Model } from "../../models/model.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { settingsFolderOf } from "../../store/files/repositories.ts";
import type { Tool } from "../../tools/tool.ts";
import type { Journal } from "../journal.ts";
import type { AnswerAt, EventAt, PointName } from "./points.ts";

/** Inside a run, `signal` is the current step's, and an extension's listener is given the run's context. */
export type Listener<Name extends PointName> = (
  event: EventAt<Name>,
  signal?: AbortSignal,
  runContext?: unknown,
) => Promise<AnswerAt<Name> | undefined>;

/** A session whose lease this process has. */
export interface HeldSession {
  readonly journal: Journal;
  /** Whether the holder reads the inbox before it releases the lease. A holder that only compacts does not. */
  readonly takesInput: boolean;
}

/** All the extensions that apply to one session. */
export interface Extensions {
  readonly tools: readonly Tool[];
  /** True once the extensions have been shut down, and must be loaded again. */
  readonly isStale: boolean;
  listenersAt<Name extends PointName>(name: Name): readonly Listener<Name>[];
  /** Returns the model with this id, if an extension provides it. */
  modelFor(id: string): Promise<Model | undefined>;
  /** While this process holds the session, the entries that extensions append go through its journal. */
  attach(held: HeldSession): Disposable;
  /** Emits `session_start`, unless it has been emitted already. */
  start(): Promise<void>;
}

/** What decides which extensions apply to a session, which may not have been created yet. */
export interface ExtensionTarget {
  readonly id?: string;
  readonly repository: string | undefined;
  readonly settings: Pick<Settings, "extensions">;
}

export async function extensionTargetOf(
  db: Db,
  { id, repositoryId, settings }: SessionRecord,
): Promise<ExtensionTarget> {
  return { id, settings, repository: await settingsFolderOf(db, repositoryId) };
}

export const noExtensions: Extensions = {
  tools: [],
  isStale: false,
  listenersAt: () => [],
  modelFor: async () => undefined,
  start: async () => {},
  attach: () => ({ [Symbol.dispose]() {} }),
};

export interface Listeners {
  listenersAt: Extensions["listenersAt"];
  notify(text: string): void;
  readonly signal?: AbortSignal;
}

/** Calls listeners that only observe. An extension that throws is reported, and the rest are still called. */
export async function emit<Name extends PointName>(
  listeners: Listeners,
  name: Name,
  event: EventAt<Name>,
): Promise<void> {
  for (const listener of listeners.listenersAt(name)) {
    await listener(event, listeners.signal).catch((error: unknown) => {
      if (toFailure(error).code !== "extension_failed") throw error;
      listeners.notify(toFailure(error).message);
    });
  }
}

/** Passes an event along the listeners. Each sees what `apply` made of the earlier answers, until that is `final`. */
export async function revise<Name extends PointName, Event extends EventAt<Name>>(
  { listenersAt, signal }: Listeners,
  name: Name,
  first: Event,
  apply: (event: Event, answer: AnswerAt<Name>) => Event & { final?: boolean },
): Promise<Event> {
  let event = first;
  for (const listener of listenersAt(name)) {
    const answer = await listener(event, signal);
    if (!answer) continue;
    const next = apply(event, answer);
    event = next;
    if (next.final) break;
  }
  return event;
}

type Vetoable = "session_before_compact" | "session_before_fork" | "session_before_rewind" | "session_before_switch";

/** Asks whether something may be done. A listener that throws may have meant to say no, so that cancels too. */
export async function checkVeto<Name extends Vetoable>(
  listeners: Listeners,
  name: Name,
  event: EventAt<Name>,
): Promise<{ cancelled: boolean; summary?: string }> {
  let summary: string | undefined;
  for (const listener of listeners.listenersAt(name)) {
    const answer: { cancel?: boolean; summary?: string } | undefined = await listener(event, listeners.signal).catch(
      (error: unknown) => {
        listeners.notify(toFailure(error).message);
        return { cancel: true };
      },
    );
    if (answer?.cancel) return { cancelled: true };
    if (typeof answer?.summary === "string" && answer.summary.trim()) summary = answer.summary;
  }
  return { cancelled: false, summary };
}
