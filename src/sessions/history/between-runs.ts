import { disposeOnError } from "../../core/async/scope-stack.ts";
import { refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { Journal } from "../../loop/journal.ts";
import { checkNotAttached, holdSession } from "../../runs/leases.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";

/** Holds a session that has no open run, so that an entry can be added to it which belongs to none. */
export async function holdBetweenRuns(
  runtime: LoopRuntime,
  session: SessionRecord,
): Promise<{ readonly journal: Journal } & AsyncDisposable> {
  const { id, name } = session;
  await checkNotAttached(runtime, session, phrase`Work on a copy: ${action("fork", name)}`);
  const lease = await holdSession(runtime, session);
  return disposeOnError(lease, async () => {
    const journal = await Journal.open(runtime.store, id, lease);
    if (journal.state.run?.phase === "open")
      throw refused(
        `${name} is in the middle of a run.`,
        phrase`Let it finish, or end it with ${action("stop", name)}.`,
      );
    return { journal, [Symbol.asyncDispose]: async () => lease[Symbol.asyncDispose]() };
  });
}
