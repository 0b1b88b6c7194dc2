import { once } from "node:events";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { EntryView } from "../../views/entry.ts";
import { type RunResult, resultOf } from "../../views/result.ts";
import type { EngineHost } from "../engines/engine.ts";
import { follow, type Watch } from "../engines/engine.ts";

/** For the process that an outside agent waits in: lets another answer `question`, and sees the run through from there. */
export function stayWith(
  runtime: EngineHost,
  session: SessionRecord,
  question: EntryView,
  watch: Watch,
): Promise<RunResult> {
  const { id, seq: after } = question;
  const runId = question.runId ?? id;
  // It stands for that other's answer, and is not stored.
  const row = { entryId: id, runId, input: { kind: "answer", questionId: id, accepted: true } } as const;
  async function work(how: Watch): Promise<void> {
    const over = AbortSignal.any(
      [runtime.waiting.settling(session.id, id) ?? AbortSignal.abort(), how.signal ?? []].flat(),
    );
    if (!over.aborted) await once(over, "abort");
    await follow(runtime, session.id, row, { ...how, after });
  }
  return runtime.waiting.attend(session.id, { watch, after, work, report: () => resultOf(runtime, session, runId) });
}
