import { refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { agentDriverOf, hasOwnModel } from "../../drivers/driver.ts";
import { compactThread } from "../../drivers/model/compaction/compact.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { RunResources } from "../../loop/run-resources.ts";
import type { RunOptions } from "../../runs/handle.ts";
import { holdSession } from "../../runs/leases.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { type EntryView, viewEntry } from "../../views/entry.ts";
import { type SessionView, viewSession } from "../../views/session.ts";
import { cancelledByExtension } from "../extensions.ts";
import { countUsage } from "../usage.ts";

export interface Compacted {
  readonly session: SessionView;
  /** Null if there was nothing to compact. */
  readonly entry: EntryView | null;
}

/** Has the model summarise the conversation, to be sent in its place from now on. The entries themselves stay. */
export async function compactSession(
  runtime: LoopRuntime,
  session: SessionRecord,
  watch: Pick<RunOptions, "signal" | "onEvent"> = {},
): Promise<Compacted> {
  await using lease = await holdSession(runtime, session);
  await using resources = await RunResources.open(runtime, session.id, lease, { onEvent: watch.onEvent });
  const { journal } = resources;
  if (journal.state.run?.phase === "open") {
    const hint = phrase`Let it finish, or end it with ${action("stop", session.name)}.`;
    throw refused(`${session.name} is in the middle of a run.`, hint);
  }
  const { agent } = journal.session.settings;
  if (hasOwnModel(agentDriverOf(runtime, agent))) {
    const message = `${agent.name} is an outside agent, whose model Offshoot cannot call.`;
    throw refused(message, "It compacts its conversation by itself.");
  }
  await resources.loadExtensions(journal.session.settings, { takesInput: false });
  const context = resources.contextFor(watch.signal ?? new AbortController().signal);
  const outcome = await compactThread(context, "command").finally(() => {
    const { usage } = context.unfinished.take();
    return usage && countUsage(runtime, session, usage);
  });
  if (outcome === "cancelled") throw cancelledByExtension("compaction");
  await resources.flushEvents();
  const entry = outcome === "compacted" && journal.entries.findLast(({ kind }) => kind === "compaction");
  return { session: await viewSession(runtime, session), entry: entry ? viewEntry(entry) : null };
}
