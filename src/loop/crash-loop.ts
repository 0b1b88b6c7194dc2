import { OffshootError } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import type { Step } from "../core/next-step.ts";
import { clip } from "../core/text/text.ts";
import { hashOf } from "../store/files/blobs.ts";
import type { Journal } from "./journal.ts";

export const maxCrashesAtOneStep = 4;

/** Counts the death of the last holder, and gives up on a step that keeps killing whoever takes it. */
export async function checkCrashLoop(journal: Journal, step: Step): Promise<void> {
  const doing = describe(journal, step);
  if (!doing) return;
  const { crashes } = journal.session;
  // A call that the model makes again, after being told that it was interrupted, is the same step.
  const key = hashOf(Buffer.from(`${journal.state.run?.id} ${doing}`));
  const count = crashes?.step === key ? crashes.count + 1 : 1;
  await journal.append([], { session: { crashes: { step: key, count } } });
  if (count < maxCrashesAtOneStep) return;
  throw new OffshootError(
    "crash_loop",
    `Gave up after the process crashed ${count} times in a row while ${clip(doing, 200)}.`,
    phrase`Find what kills it (the memory limit, perhaps), or continue another way: ${action("prompt", journal.session.name)}`,
  );
}

function describe({ state }: Journal, step: Step): string | undefined {
  if (step.kind === "tools") return `running ${step.calls[0]?.call.name} ${step.calls[0]?.call.input}`;
  if (step.kind === "model") return `waiting for the model after entry ${state.seq}`;
  if (step.kind === "deliver") return `preparing the folder after entry ${state.seq}`;
  if (step.kind === "stop") return `stopping after entry ${state.seq}`;
  return undefined;
}
