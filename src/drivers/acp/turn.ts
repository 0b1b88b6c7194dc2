// The step that takes the place of a model's turn: one prompt to an outside agent, and all that it does about it.

import assert from "node:assert";
import type { AcpProgram } from "../../agents/agent.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { allChanged, combineChanges, hasChanges } from "../../core/file-changes.ts";
import { nextStep } from "../../core/next-step.ts";
import { listSome } from "../../core/text/text.ts";
import { decide, unusedApproval } from "../../loop/acp/permission.ts";
import type { StepContext } from "../../loop/context.ts";
import type { NewEntry } from "../../loop/journal.ts";
import { editNotes, notesSinceCutOff } from "../../loop/notes/edit-notes.ts";
import { sandboxNotes } from "../../loop/notes/sandbox-notes.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { getAgentLink } from "../../store/conversation/agent-links.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { getIntent, recordIntent } from "../../store/conversation/intents.ts";
import { hashOf } from "../../store/files/blobs.ts";
import { Scribe, turnKey } from "../recording/entry-writer.ts";
import { Recorder } from "../recording/recorder.ts";
import { catchUpPrompt } from "./catch-up-prompt.ts";
import { checkAcpRun } from "./check.ts";
import { Connection } from "./connection.ts";
import { openSession } from "./handshake.ts";
import { planLaunch } from "./launch.ts";

/**
 * The agent's process lives for this step alone. So nothing but the store is carried to the next step, and going on
 * after a crash, a stop or a steering message is the same as going on with a new prompt.
 */
export async function takeOutsideTurn(context: StepContext, acp: AcpProgram): Promise<void> {
  const { host, journal, signal } = context;
  const { settings, sandboxId } = journal.session;
  checkAcpRun(acp, settings, { env: host.caller.env, hasFiles: sandboxId !== null });
  assert(sandboxId);
  const sandbox = await prepareFolder(context, sandboxId);
  const { launch, servers, hide, secrets } = await planLaunch(sandbox, settings.agent, acp);
  const { key, link, known } = await linkOf(context, sandbox);
  if (context.listeners.listenersAt("tool_call").length > 0)
    host.caller.notify(`Extensions can block only those calls that ${settings.agent.name} asks permission for.`);

  signal.throwIfAborted();
  await using connection = new Connection({ name: settings.agent.name, launch, hide, timeoutSeconds: acp.timeout });
  const opening = connection.start();
  signal.addEventListener("abort", () => connection.cancel());
  const request = { cwd: sandbox.folder, servers, options: acp.options ?? {}, theirId: link?.theirId };
  const { theirId, isNew, capabilities } = await opening
    .then(() => openSession(connection.agent, request))
    .catch((error) => Promise.reject(connection.explain(error)));
  const prompt = await catchUpPrompt(journal, sandbox, isNew ? 0 : known, capabilities.promptCapabilities);
  signal.throwIfAborted();
  await journal.transaction((tx) => recordIntent(tx, journal.session.id, turnKey(journal), { checkpointId: null }));
  connection.prompt(theirId, prompt);

  const scribe = new Scribe(context, {
    sandboxId,
    hide,
    link: { key, theirId, costUsd: (!isNew && link?.costUsd) || 0 },
  });
  const recorder = new Recorder(context, scribe, secrets);
  const { end, reason } = await listen(context, connection, recorder);
  await connection[Symbol.asyncDispose]();
  crashPoint("outside_turn_ended");
  await scribe.appendEnd(await recorder.close(), end);
  if (end.kind === "failure") throw end.error;
  if (reason && end.wasCancelled)
    await journal.append([{ kind: "note", text: `The user denied the last call, and said: ${reason}` }]);
}

/** Records the turn until it ends. `reason` is that of a denial, for which it was cut short. */
async function listen(context: StepContext, connection: Connection, recorder: Recorder) {
  let granted = unusedApproval(context.journal);
  let reason: string | undefined;
  for (;;) {
    if (recorder.deadline !== undefined && Date.now() >= recorder.deadline) await recorder.flush();
    const event = await connection.next(recorder.deadline);
    if (event?.kind === "update") {
      const hasEnded = await recorder.take(event.update, event.isCancelling);
      if (hasEnded && (await isLoopWaiting(context))) connection.cancel();
    } else if (event?.kind === "permission") {
      const decision = await decide(context, recorder, event, granted);
      granted = undefined;
      reason ??= decision.reason;
      if (decision.reason) connection.cancel();
      else event.respond(decision.allowed);
    } else if (event) {
      return { end: event, reason };
    }
  }
}

/** Whether the loop would now deliver a steering message, or end the run at its limit, if it had its turn. */
async function isLoopWaiting({ host, journal }: StepContext): Promise<boolean> {
  const { kind } = nextStep(journal.state, await readInbox(host.store.db, journal.session.id));
  return kind === "deliver" || kind === "limit";
}

/** Also keeps, and tells of, whatever an agent that was killed had changed since its last result. */
async function prepareFolder({ host, journal, signal }: StepContext, sandboxId: string): Promise<Sandbox> {
  await using lock = await lockSandbox(host, sandboxId, signal);
  await ensureFolder(lock, signal);
  await save(lock);
  const edits = await editNotes(journal, lock.sandbox);
  const last = journal.entries.at(-1);
  const isUntold = !(last?.kind === "tool_result" && last.status !== "ok");
  const wasCutOff = isUntold && (await getIntent(host.store.db, turnKey(journal)));
  const changes = wasCutOff ? [...notesSinceCutOff(edits, lock.sandbox.record.checkpointId), cutOffNote(edits)] : edits;
  const notes = [...(await sandboxNotes(journal.state, lock.sandbox)), ...changes];
  if (notes.length > 0) await journal.append(notes);
  return lock.sandbox;
}

/** Without it, a prompt that is sent again would look new, and the agent would do its work twice. */
function cutOffNote(edits: readonly NewEntry[]): NewEntry {
  const changes = combineChanges(edits);
  const files = hasChanges(changes)
    ? ` Since the last record, these files were changed: ${listSome(allChanged(changes), 30)}.`
    : "";
  const text = `Your last turn was interrupted, and may have done work that is not on record. Find out what before you repeat any of it.${files}`;
  return { kind: "note", text, ...changes };
}

/**
 * The agent's own session, if it is this very conversation, and how many entries it knows of. A fork is another
 * session and a rewind another thread, so neither can reach what the agent remembers from after the cut.
 */
async function linkOf({ host, journal }: StepContext, { folder }: Sandbox) {
  const { id, threadId, settings } = journal.session;
  const key = hashOf(Buffer.from(JSON.stringify([settings.agent, threadId, folder])));
  const link = await getAgentLink(host.store.db, id);
  const known = journal.entries.findLastIndex((entry) => entry.id === link?.entryId) + 1;
  const hasMissedReplies = journal.entries.slice(known).some(({ kind }) => kind === "assistant");
  return link?.key === key && known > 0 && !hasMissedReplies ? { key, link, known } : { key, known: 0 };
}
