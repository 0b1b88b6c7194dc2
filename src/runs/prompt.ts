// All that makes a session run, or stop running.

import { OffshootError } from "../core/errors.ts";
import { foldThread, questionOf } from "../core/fold.ts";
import { newId } from "../core/ids.ts";
import { type InboxRow, isKind } from "../core/inbox.ts";
import { wellFormed } from "../core/text/text.ts";
import { loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import { claimantOf } from "../sandbox/users.ts";
import { readInbox } from "../store/conversation/inbox.ts";
import { getSession, type SessionRecord, updateSession } from "../store/conversation/sessions.ts";
import { getEntry, lastEntry, readEntries } from "../store/conversation/threads.ts";
import { checkResource, sessionResource } from "../store/coordination/resources.ts";
import type { Db } from "../store/db/schema.ts";
import { type RunResult, resultOf } from "../views/result.ts";
import { viewSession } from "../views/session.ts";
import type { EngineHost } from "./engines/engine.ts";
import { drive, follow, type Watch } from "./engines/engine.ts";
import { accept, acceptAnswer, acceptPrompt } from "./input/accept.ts";
import { type PromptOptions, prepareMessage } from "./input/message.ts";
import { checkFolderFree, checkNotClaimed, folderBusy, holdSession } from "./leases.ts";
import { type Choices, changedSettings, checkRunnable } from "./settings.ts";

export type { Watch };

const stopWaitMs = 30_000;

/** Accepts the session's next prompt. It is durable when this returns; `runToEnd` sees it through. */
export async function sendPrompt(
  runtime: EngineHost,
  session: SessionRecord,
  prompt: PromptOptions & Choices & { readonly steer?: boolean },
  /** Writes what must commit with it. */
  along?: (tx: Db, row: InboxRow) => Promise<void>,
): Promise<InboxRow> {
  const { store } = runtime;
  if (prompt.steer && (prompt.maxTurns !== undefined || prompt.maxCostUsd !== undefined)) {
    throw new OffshootError(
      "bad_input",
      "A message that steers a run cannot change its limits.",
      "Leave them out, or queue it as a prompt of its own.",
    );
  }
  if (await claimantOf(runtime, session)) return sendToClient(runtime, session, prompt);
  const changes = await changedSettings(runtime, session, prompt);
  const settings = { ...session.settings, ...changes };
  const message = await prepareMessage(runtime, prompt, settings.agent);
  const isHeld = await checkCanGoOn(runtime, { ...session, settings }, prompt.maxCostUsd);
  const supersedes = !isHeld && session.summary.phase === "open" ? session.summary.runId : null;
  return store.transaction(async (tx) => {
    const row = await acceptPrompt(tx, session.id, message, { settings: changes, steer: prompt.steer, supersedes });
    await along?.(tx, row);
    return row;
  });
}

/** The agent of an MCP client is not ours to start, so all that can be done is to leave it a message. */
async function sendToClient(runtime: EngineHost, session: SessionRecord, prompt: PromptOptions & { steer?: boolean }) {
  const { name, settings } = session;
  if (!prompt.steer)
    await checkNotClaimed(
      runtime,
      session,
      `Leave its agent a message with --steer, or run a model on a copy: offshoot fork ${name} "…"`,
    );
  const message = await prepareMessage(runtime, prompt, settings.agent);
  runtime.caller.notify(`${name} belongs to an MCP client, whose agent gets the message with its next result.`);
  return runtime.store.transaction((tx) => acceptPrompt(tx, session.id, message, { steer: true }));
}

/** Sees accepted input through to the end of its run, whichever process advances it. */
export async function runToEnd(
  runtime: EngineHost,
  session: SessionRecord,
  row: InboxRow,
  watch: Watch = {},
): Promise<RunResult> {
  const { db } = runtime.store;
  // Another process may have delivered the input already.
  const last = (await lastEntry(db, session.threadId))?.seq ?? 0;
  const after = Math.min(last, ((await getEntry(db, row.entryId))?.seq ?? Infinity) - 1);
  const result = await runtime.waiting.attend(session.id, {
    ...{ watch, after, isQueued: row.input.kind === "prompt" },
    work: (how) => follow(runtime, session.id, row, { ...how, after }),
    report: () => resultOf(runtime, session, row.runId),
  });
  // A prompt that was withdrawn or cancelled in the queue is handed back to its sender.
  const { input } = row;
  if (input.kind !== "prompt" || result.status !== "stopped" || (await getEntry(db, row.entryId))) return result;
  const later = await readEntries(db, result.session.threadId, { after });
  const wasStopped =
    watch.signal?.aborted ||
    later.some((entry) => entry.kind === "end" && entry.cancelled?.includes(input.message.text));
  // Otherwise an extension has dealt with it, and there was no run.
  return wasStopped ? { ...result, cancelled: [input.message.text] } : { ...result, runId: null, status: "completed" };
}

/** Goes on with an interrupted run. With nothing to resume, the result is the last run's. */
export async function resumeSession(
  runtime: EngineHost,
  stale: SessionRecord,
  options: Watch & Choices = {},
): Promise<RunResult> {
  const { store } = runtime;
  const { status } = await viewSession(runtime, stale);
  if (status !== "interrupted" && status !== "running") return resultOf(runtime, stale);

  const changes = await changedSettings(runtime, stale, options);
  const settings = { ...stale.settings, ...changes };
  // A stop that was made before the crash needs no model, and nor does an MCP client's call.
  const isStopping = (await readInbox(store.db, stale.id)).some(isKind("stop"));
  const last = await lastEntry(store.db, stale.threadId);
  const needsModel = !isStopping && !(last?.kind === "assistant" && last.byClient);
  if (status === "interrupted" && needsModel) await checkCanGoOn(runtime, { ...stale, settings });
  async function work(watch: Watch): Promise<void> {
    await using lease = await holdSession(runtime, stale);
    if (Object.keys(changes).length > 0) await updateSession(store.db, stale.id, { settings });
    if (!(await drive(runtime, stale, lease, watch)))
      throw await folderBusy(runtime, (await sandboxOf(runtime, stale))?.folder ?? "");
  }
  return runtime.waiting.attend(stale.id, { watch: options, after: 0, work, report: () => resultOf(runtime, stale) });
}

/** Stops the session's run from any process, and waits until it has. Returns the queued prompts that it cancelled. */
export async function stopSession(
  runtime: EngineHost,
  session: SessionRecord,
): Promise<{ stopped: boolean; cancelled: readonly string[] }> {
  const { db } = runtime.store;
  const { status } = await viewSession(runtime, session);
  const isChecked = await runtime.store.leases.holderOf(checkResource(session.id));
  const isOver = (status === "idle" || status === "failed") && !isChecked;
  // The holder of a run that is over may still be waiting for a hook or an extension.
  const isClosing = async () =>
    (await getSession(db, { id: session.id }))?.closing && runtime.store.leases.holderOf(sessionResource(session.id));
  if (isOver && !(await isClosing())) return { stopped: false, cancelled: [] };
  const after = (await lastEntry(db, session.threadId))?.seq ?? 0;
  const row = await accept(db, session.id, session.summary.runId ?? newId(), { kind: "stop" });
  await follow(runtime, session.id, row, { after, deadline: Date.now() + stopWaitMs });
  if ((await readInbox(db, session.id)).some(({ entryId }) => entryId === row.entryId)) {
    const holder = await runtime.store.leases.holderOf(sessionResource(session.id));
    const message = `The stop is recorded, but ${holder ? `process ${holder.pid}` : "the session's holder"} has not acted on it.`;
    throw new OffshootError("busy", message, "If it is suspended, bring it back or kill it. The run will not go on.");
  }
  const ends = (await readEntries(db, session.threadId, { after })).filter((entry) => entry.kind === "end");
  return { stopped: !isOver, cancelled: ends.flatMap((end) => end.cancelled ?? []) };
}

export type Answer = { readonly kind: "approve" } | { readonly kind: "deny" | "answer"; readonly text?: string };

/** Accepts a person's word on what the session waits for. `runToEnd` then goes on with the run. */
export async function sendAnswer(
  runtime: EngineHost,
  session: SessionRecord,
  answer: Answer,
  questionId?: string,
): Promise<InboxRow> {
  const { name, threadId } = session;
  const question = questionOf(foldThread(threadId, await readEntries(runtime.store.db, threadId)));
  if (!question || (questionId && question.id !== questionId)) {
    throw new OffshootError(
      "refused",
      `${name} is not waiting for that.`,
      `See where it stands with 'offshoot show ${name}'.`,
    );
  }
  if (answer.kind === "approve" && question.wants === "answer") {
    throw new OffshootError(
      "bad_input",
      `${name} waits for an answer, not an approval.`,
      `Give one: offshoot answer ${name} "…"`,
    );
  }
  if (answer.kind === "answer" && question.wants === "approval") {
    throw new OffshootError(
      "bad_input",
      `${name} waits for an approval, not an answer.`,
      `Use 'offshoot approve ${name}' or 'offshoot deny ${name}'.`,
    );
  }
  const text = answer.kind === "approve" ? undefined : answer.text && wellFormed(answer.text);
  if (answer.kind === "answer" && !text?.trim()) {
    throw new OffshootError("bad_input", "The answer is empty.", `Give one, or decline with 'offshoot deny ${name}'.`);
  }
  await checkCanGoOn(runtime, session);
  const input = { kind: "answer", questionId: question.id, accepted: answer.kind !== "deny", text } as const;
  return runtime.store.transaction((tx) => acceptAnswer(tx, session, question.runId ?? newId(), input));
}

const sandboxOf = async (runtime: EngineHost, { sandboxId }: SessionRecord): Promise<Sandbox | undefined> =>
  sandboxId ? openSandbox(runtime, sandboxId) : undefined;

/** Refuses what would only fail once it was stored. Returns whether a live process holds the session. */
async function checkCanGoOn(runtime: EngineHost, session: SessionRecord, maxCostUsd?: number): Promise<boolean> {
  await checkRunnable(runtime, session.settings, { maxCostUsd, session });
  const sandbox = await sandboxOf(runtime, session);
  if (sandbox) await loadCheckpoint(sandbox); // It needs the repository, which may be gone.
  const isHeld = Boolean(await runtime.store.leases.holderOf(sessionResource(session.id)));
  if (sandbox?.record.here && !isHeld) await checkFolderFree(runtime, sandbox.folder);
  return isHeld;
}
