// Checks what a person or a program sends to a session, and stores it. Whatever is refused here leaves no trace.

import { badInput, busy, refused } from "../../core/errors.ts";
import { foldThread } from "../../core/fold.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import type { InboxRow } from "../../core/inbox.ts";
import { isGivenModel } from "../../core/model-references.ts";
import { wellFormed } from "../../core/text/text.ts";
import { driverOf, isAttached } from "../../drivers/driver.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { readHandover } from "../../store/coordination/handovers.ts";
import type { Db } from "../../store/db/schema.ts";
import type { EngineRuntime } from "../engines/engine.ts";
import { checkNotAttached, openInTerminal } from "../leases.ts";
import { checkCanContinue } from "../resume.ts";
import { type Choices, changedSettings } from "../settings.ts";
import { acceptAnswer, acceptedEarlier, acceptPrompt } from "./accept.ts";
import { type Always, ruleFor } from "./always.ts";
import { checkNotBlocked } from "./blocked.ts";
import { type PromptOptions, prepareMessage } from "./message.ts";

export interface Prompt extends PromptOptions, Choices {
  readonly kind: "prompt";
  /** Join the run in progress, if there is one, rather than queue behind it. */
  readonly steer?: boolean;
  /** In Unix milliseconds. The prompt then waits outside the inbox, for a `Scheduler` to start it. */
  readonly dueAt?: number;
  /** Starts a run although the session's task is blocked. */
  readonly ignoreBlockers?: boolean;
  /** Writes what must commit with the prompt. */
  along?(tx: Db, row: InboxRow): Promise<void>;
}

export type Answer = (
  | { readonly kind: "approve"; readonly always?: Always }
  | { readonly kind: "deny" | "answer"; readonly text?: string; readonly data?: unknown }
) & {
  /** Refuse it unless this question is open. */
  readonly questionId?: string;
};

export type RunInput = Prompt | Answer;

export const sendInput = (runtime: EngineRuntime, session: SessionRecord, input: RunInput): Promise<InboxRow> =>
  input.kind === "prompt" ? sendPrompt(runtime, session, input) : sendAnswer(runtime, session, input);

async function sendPrompt(runtime: EngineRuntime, session: SessionRecord, prompt: Prompt): Promise<InboxRow> {
  if (prompt.steer && (prompt.maxTurns !== undefined || prompt.maxCostUsd !== undefined)) {
    throw badInput(
      "A message that steers a run cannot change its limits.",
      "Leave them out, or queue it as a prompt of its own.",
    );
  }
  const driver = await driverOf(runtime, session);
  if (driver.kind === "terminal")
    throw busy(
      openInTerminal(session, driver),
      phrase`Type the prompt there, or run it on a copy: ${action("forkAndPrompt", session.name)}`,
    );
  if (isAttached(driver)) return sendToClient(runtime, session, prompt);
  if (!prompt.ignoreBlockers && (await startsRun(runtime.store.db, session, prompt)))
    await checkNotBlocked(runtime.store.db, session.id);
  const changes = await changedSettings(runtime, session, prompt);
  const settings = { ...session.settings, ...changes };
  const message = await prepareMessage(runtime, prompt, settings.agent);
  const isHeld = await checkCanContinue(runtime, { ...session, settings }, prompt.maxCostUsd);
  const { dueAt, steer } = prompt;
  if (dueAt === undefined && isGivenModel(changes.model)) await checkNotOnWorkers(runtime, session);
  const timing =
    dueAt === undefined ? undefined : { dueAt, extensions: (await runtime.givenExtensions?.(session.id)) ?? [] };
  const takesOver = !isHeld && !timing && !runtime.resumesRuns && session.summary.phase === "open";
  const supersedes = takesOver ? session.summary.runId : null;
  return runtime.store.transaction(async (tx) => {
    const row = await acceptPrompt(tx, session.id, message, { settings: changes, steer, supersedes, timing, isHeld });
    await prompt.along?.(tx, row);
    return row;
  });
}

/** False for a prompt that joins the run in progress, or that repeats one which was accepted. */
async function startsRun(db: Db, { id, summary }: SessionRecord, { steer, idempotencyKey }: Prompt): Promise<boolean> {
  if (steer && (summary.phase === "open" || summary.phase === "waiting")) return false;
  return idempotencyKey === undefined || !(await acceptedEarlier(db, id, idempotencyKey));
}

/** A worker takes all that is queued, and would fail a prompt whose model is an object of this process. */
async function checkNotOnWorkers({ hasWorkers, store }: EngineRuntime, { id, name }: SessionRecord): Promise<void> {
  if (!hasWorkers || !(await readHandover(store.db, id)).needs) return;
  const hint = "Send it when that run is over, or give the agent a function as its model.";
  throw busy(`${name} has a run on a worker, which cannot be given a model object.`, hint);
}

/** The agent of an MCP client is not ours to start, so the prompt is only left for it as a message. */
async function sendToClient(runtime: EngineRuntime, session: SessionRecord, prompt: Prompt) {
  const { name, settings } = session;
  const hint = phrase`Leave its agent a message with ${option("steer")}, or run a model on a copy: ${action("forkAndPrompt", name)}`;
  if (!prompt.steer) await checkNotAttached(runtime, session, hint);
  const message = await prepareMessage(runtime, prompt, settings.agent);
  runtime.caller.notify(`${name} belongs to an MCP client, whose agent gets the message with its next result.`);
  return runtime.store.transaction(async (tx) => {
    const row = await acceptPrompt(tx, session.id, message, { steer: true });
    await prompt.along?.(tx, row);
    return row;
  });
}

async function sendAnswer(runtime: EngineRuntime, session: SessionRecord, answer: Answer): Promise<InboxRow> {
  const { questionId } = answer;
  const { name, threadId } = session;
  if (questionId === "") throw badInput("The question's id is empty.", "Give the id of the question, or leave it out.");
  const { openCalls } = foldThread(threadId, await readEntries(runtime.store.db, threadId));
  const question = openCalls.flatMap((open) => open.question ?? []).find(({ id }) => id === (questionId ?? id));
  if (!question) {
    throw refused(`${name} is not waiting for that.`, phrase`See where it stands with ${action("show", name)}.`);
  }
  if (answer.kind === "approve" && question.wants === "answer") {
    throw badInput(`${name} waits for an answer, not an approval.`, phrase`Give one: ${action("answer", name)}`);
  }
  if (answer.kind === "answer" && question.wants === "approval") {
    throw badInput(
      `${name} waits for an approval, not an answer.`,
      phrase`Use ${action("approve", name)} or ${action("deny", name)}.`,
    );
  }
  const text = answer.kind === "approve" ? undefined : answer.text && wellFormed(answer.text);
  if (answer.kind === "answer" && !text?.trim()) {
    throw badInput("The answer is empty.", phrase`Give one, or decline with ${action("deny", name)}.`);
  }
  const always = answer.kind === "approve" ? ruleFor(runtime, question, answer.always ?? false) : undefined;
  await checkCanContinue(runtime, session);
  const sender = await runtime.store.leases.announce();
  const input = {
    kind: "answer",
    questionId: question.id,
    accepted: answer.kind !== "deny",
    text,
    data: answer.kind === "answer" ? answer.data : undefined,
    always,
    sender,
  } as const;
  return runtime.store.transaction((tx) => acceptAnswer(tx, session, question, input));
}
