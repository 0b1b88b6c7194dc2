// What has been done on the caller's side of a run. It is kept with the session, so that a crash repeats little of it.
import { ensure } from "../../app/definitions/check.ts";
import { badInput } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Settings } from "../../core/settings.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { storeSession } from "../../sessions/lifecycle/store-session.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { freeThreadId } from "../../store/conversation/removed-threads.ts";
import { getSession, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import { createThread, findThread, lastEntry } from "../../store/conversation/threads.ts";
import type { WithStore } from "../../store/store.ts";
import type { MessageContent, SessionOptions, ThreadMode } from "./types.ts";

/** Stands where a session names its model. */
export const ownModel = "own/runAgent";

export interface Done {
  /** The idempotency key of the run's prompt. */
  readonly key: string;
  /** The `seq` of the last entry before the run. */
  readonly after: number;
  /** The `seq` of the last entry that `threadOps` has been given. */
  readonly told: number;
  readonly sandbox?: {
    readonly id: string;
    readonly isOwned: boolean;
    readonly stateUpdate?: Readonly<Record<string, unknown>>;
  };
  /** Set once the thread has been opened in the caller's store. */
  readonly prompt?: MessageContent;
}

/** `unfinished` is there from the start of a run until its sandbox has been shut down. */
interface AdapterSettings extends Settings {
  readonly unfinished?: Done;
}

export type RunProgress = Readonly<Awaited<ReturnType<typeof openProgress>>>;

/** Resumes the thread's unfinished run, or starts one. Only the holder of the thread's lease may call this. */
export async function openProgress<Message>(runtime: Runtime, threadId: string, options: SessionOptions<Message>) {
  const { agentName, thread = { mode: "new" } } = options;
  const isDurable = Boolean(options.offshoot);
  const settings = { model: ownModel, agent: { name: agentName, inCode: true } } as const;
  const session = (await sessionOn(runtime, threadId)) ?? (await makeSession(runtime, threadId, thread, settings));
  const { unfinished }: AdapterSettings = session.settings;
  const last = await lastEntry(runtime.store.db, threadId);
  ensure(
    unfinished || thread.mode === "continue" || last?.threadId !== threadId,
    `There is already a thread '${threadId}'.`,
    "Choose another id, or use mode 'continue'.",
  );
  async function store(settings: AdapterSettings): Promise<void> {
    if (isDurable) await updateSession(runtime.store.db, session.id, { settings });
  }
  const after = last?.seq ?? 0;
  const progress = {
    session,
    isDurable,
    done: unfinished ?? { key: newId(), after, told: after },
    record(more: Partial<Done>): Promise<void> {
      progress.done = { ...progress.done, ...more };
      return store({ ...settings, unfinished: progress.done });
    },
    finish: () => store(settings),
  };
  await progress.record({});
  return progress;
}

async function sessionOn({ store }: WithStore, threadId: string): Promise<SessionRecord | undefined> {
  const { db } = store;
  await freeThreadId(store, threadId);
  const thread = await findThread(db, threadId);
  if (!thread) return undefined;
  const session = await getSession(db, { id: thread.sessionId });
  if (session?.threadId === threadId && session.settings.model === ownModel) return session;
  throw badInput(
    `The thread '${threadId}' belongs to another kind of session, or was left behind by a rewind or a removal.`,
    "Choose another id, or use mode 'fork'.",
  );
}

/** The caller's store has the conversation, so a thread that the journal has never seen can be continued or forked. */
async function makeSession(runtime: SandboxRuntime, threadId: string, thread: ThreadMode, settings: Settings) {
  const { db } = runtime.store;
  const source = thread.mode === "fork" ? await findThread(db, thread.threadId) : undefined;
  const last = source && (await lastEntry(db, source.id));
  const { session } = await storeSession(runtime, {
    settings,
    forkedFrom: source ? { sessionId: source.sessionId, seq: last?.seq ?? 0 } : null,
    thread: (tx, sessionId) => createThread(tx, sessionId, last, threadId),
  });
  return session;
}
