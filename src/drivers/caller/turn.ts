import type { Agent } from "../../agents/agent.ts";
import type { StepContext } from "../../loop/context.ts";
import { appendSandboxNotes } from "../../loop/notes/sandbox-notes.ts";

/** Appends the reply that the calling program makes. The loop then runs its calls as it would a model's. */
export async function takeCallerTurn(context: StepContext, reply: NonNullable<Agent["reply"]>): Promise<void> {
  const { journal, signal } = context;
  await appendSandboxNotes(context);
  await journal.append([await reply(journal.entries, signal)]);
}
