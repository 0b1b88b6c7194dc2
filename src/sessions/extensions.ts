import { OffshootError } from "../core/errors.ts";
import { type Audience, subjectOf } from "../loop/listeners/listeners.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Runtime } from "./runtime.ts";

/** The session's extensions, for an operation outside a run. Ask before taking its lease, since they may append to it. */
export async function audienceOf(runtime: Runtime, session: SessionRecord): Promise<Audience> {
  const extensions = await runtime.extensionsOf(await subjectOf(runtime.store.db, session));
  await extensions.start();
  return { listenersAt: extensions.listenersAt, notify: runtime.caller.notify };
}

export const cancelledByExtension = (what: string): OffshootError =>
  new OffshootError(
    "cancelled",
    `An extension cancelled the ${what}.`,
    "Look in the extensions folders of your home and your repository for which, and why.",
  );
