import { contextTokens } from "../../core/context/size.ts";
import type { Settings } from "../../core/settings.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { windowOf } from "../../models/window.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { checkNotInTerminal, holdSession } from "../../runs/leases.ts";
import { type Choices, changedSettings, checkRunnable, modelFor } from "../../runs/settings.ts";
import { endIfCutOff } from "../../sandbox/services/network.ts";
import { type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import type { SessionView } from "../../views/session.ts";
import { renameSession } from "./naming.ts";

/** Changes how a session runs from now on, with no prompt. A new `name`, and `along`, commit with the settings. */
export async function configureSession(
  runtime: EngineRuntime,
  session: SessionRecord,
  choices: Choices,
  along?: (tx: Db, settings: Settings) => Promise<void>,
  name = session.name,
): Promise<SessionView> {
  const settings = { ...session.settings, ...(await changedSettings(runtime, session, choices)) };
  await checkRunnable(runtime, settings, { session });
  await using lease = await holdSession(runtime, session);
  await checkNotInTerminal(runtime, session);
  const view = await renameSession(runtime, session, name, async (tx) => {
    await lease.fence(tx);
    await updateSession(tx, session.id, { settings });
    await along?.(tx, settings);
  });
  await endIfCutOff(runtime, session, settings);
  return view;
}

export interface ContextUse {
  /** About how large the next request will be. */
  readonly tokens: number;
  /** Null where the model's context window is not known. */
  readonly window: number | null;
}

export async function contextUseOf(runtime: LoopRuntime, session: SessionRecord): Promise<ContextUse> {
  const { threadId, settings } = session;
  const tokens = contextTokens(await readEntries(runtime.store.db, threadId), "", []);
  const model = await modelFor(runtime, settings, { session }).catch(() => undefined);
  return { tokens, window: (model ? windowOf(model, settings) : settings.contextWindow) ?? null };
}
