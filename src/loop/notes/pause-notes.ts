import { questionOf } from "../../core/fold.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { hasIntents } from "../../store/conversation/intents.ts";
import type { StepContext } from "../context.ts";
import { noteEditsByHand } from "./edit-notes.ts";

/** The files may have been edited, and checkpointed, while the run waited for a person or was interrupted. */
export async function noteEditsDuringPause({ runtime, journal }: StepContext, { isResuming }: { isResuming: boolean }) {
  const { id, sandboxId } = journal.session;
  // What an interrupted call has left is recorded when that call is settled.
  const wasInterrupted = async () =>
    isResuming && journal.state.run?.phase === "open" && !(await hasIntents(runtime.store.db, id));
  if (sandboxId && (questionOf(journal.state) || (await wasInterrupted())))
    await noteEditsByHand(journal, await openSandbox(runtime, sandboxId));
}
