import { OffshootError } from "../core/errors.ts";
import { Journal } from "../run/journal.ts";
import { loadOutfit } from "../run/outfit.ts";
import { summarize } from "../run/summarize.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { holdSession } from "./hold.ts";
import type { Watch } from "./prompt.ts";
import type { Runtime } from "./runtime.ts";
import { type EntryView, type SessionView, viewEntry, viewSession } from "./views.ts";

export interface Compacted {
  readonly session: SessionView;
  /** Null if there was nothing to compact. */
  readonly entry: EntryView | null;
}

/** Has the model summarise the conversation, to be sent in its place from now on. The entries themselves stay. */
export async function compactSession(runtime: Runtime, session: SessionRecord, watch: Watch = {}): Promise<Compacted> {
  await using lease = await holdSession(runtime, session);
  const journal = await Journal.open(runtime.store, session.id, lease);
  if (journal.state.run?.phase === "open") {
    const hint = `Let it finish, or end it with 'offshoot stop ${session.name}'.`;
    throw new OffshootError("refused", `${session.name} is in the middle of a run.`, hint);
  }
  const { signal = new AbortController().signal, onEvent = () => {} } = watch;
  await using outfit = await loadOutfit(runtime, journal, signal);
  const [model, { request }] = [await outfit.model(), outfit];
  const compaction = await summarize(model, {
    ...request,
    entries: journal.entries,
    signal,
    onEvent,
    reason: "command",
  });
  if (compaction) await journal.append([{ ...compaction, runId: null }]);
  const entry = compaction && journal.entries.at(-1);
  return { session: await viewSession(runtime, session), entry: entry ? viewEntry(entry) : null };
}
