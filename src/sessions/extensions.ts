import { OffshootError } from "../core/errors.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { extensionsFor } from "../loop/context.ts";
import type { Listeners } from "../loop/listeners/listeners.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";

/** The session's extensions, for an operation outside a run. Ask before taking its lease, since they may append to it. */
export async function listenersOf(runtime: LoopRuntime, session: SessionRecord): Promise<Listeners> {
  const extensions = await extensionsFor(runtime, session);
  await extensions.start();
  return { listenersAt: extensions.listenersAt, notify: runtime.caller.notify };
}

export const cancelledByExtension = (what: string): OffshootError =>
  new OffshootError(
    "cancelled",
    `An extension cancelled the ${what}.`,
    "Look in the extensions folders of your home and your repository for which, and why.",
  );
