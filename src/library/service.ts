import type { Scope } from "../app/scope.ts";
import { type ServiceView, serviceOutput, stopService } from "../sessions/services/services.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { getSandbox } from "../store/files/sandboxes.ts";

/** A service as it was when it was asked for. */
export interface Service extends ServiceView {
  /** Resolves when its processes are gone. It does nothing if they are already. */
  stop(): Promise<void>;
  /** The end of what it has printed since it was last started. */
  output(): Promise<string>;
}

export function serviceOf(scope: Scope, session: SessionRecord, view: ServiceView): Service {
  return {
    ...view,
    async stop() {
      if (scope.signal.aborted) return; // Closing ends it.
      await scope.run(async (runtime) => {
        if (await getSandbox(runtime.store.db, `${session.sandboxId}`)) await stopService(runtime, session, view.name);
      });
    },
    output: () => scope.run((runtime) => serviceOutput(runtime, session, view.name)),
  };
}
