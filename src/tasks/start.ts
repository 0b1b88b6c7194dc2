// Starts an agent on a task: at once for a person, or when a pending start becomes due.
import assert from "node:assert";
import { crashPoint } from "../core/crash-point.ts";
import { conflict, failureFor, toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import type { Settings } from "../core/settings.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { blockedMessage } from "../runs/input/blocked.ts";
import { type Choices, checkRunnable, firstSettings } from "../runs/settings.ts";
import { loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../sandbox/checkpoints/sandbox.ts";
import { createSession } from "../sessions/lifecycle/create.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { openBlockers } from "../store/board/blockers.ts";
import { linkSession } from "../store/board/task-sessions.ts";
import { getTask, readTasks, type TaskRecord, type TaskRepository, updateTask } from "../store/board/tasks.ts";
import type { AgentStart } from "../store/board/workflows.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Db } from "../store/db/schema.ts";
import type { WithStore } from "../store/store.ts";
import { applyTaskEvents, changeBoard, startBoardChange } from "./board/change.ts";
import { type Mover, moveOnMessage, withPendingStart } from "./board/moves.ts";
import { planTaskSandbox } from "./files/checkouts.ts";
import { gitRepositories, usableRepository } from "./files/repositories.ts";
import { findTask } from "./find.ts";
import { handoverFor, threadWith } from "./handover.ts";
import { hasUnfinishedRun, holdTask, latestOf, sessionsOf } from "./sessions.ts";

/** An accepted prompt. The caller must attach to its run. */
export interface Started {
  /** The task as it was before the start. */
  readonly task: TaskRecord;
  readonly session: SessionRecord;
  readonly row: InboxRow;
}

export type StartOptions = Omit<AgentStart, "session">;

/** Writes what must commit with a start. */
export type AlongStart = (tx: Db, started: Started) => Promise<void>;

/** Starts a new session now. Without a prompt it uses the pending start's, or else the task's description. */
export async function startSession(
  runtime: Runtime,
  stale: TaskRecord,
  options: StartOptions = {},
  along?: AlongStart,
): Promise<Started> {
  await using _ = await holdTask(runtime, stale);
  return await startHeld(runtime, stale, options, along);
}

/** As `startSession`, for a caller that holds the task. */
export async function startHeld(
  runtime: Runtime,
  { id }: TaskRecord,
  { prompt, agent, model }: StartOptions,
  along?: AlongStart,
): Promise<Started> {
  const { db } = runtime.store;
  await applyTaskEvents(runtime);
  const task = await findTask(db, id);
  checkOnBoard(task);
  const blockers = (await openBlockers(db))(id);
  if (blockers.length > 0)
    throw conflict(blockedMessage(task, blockers), "Finish what it waits for, or take that off its blockers.");
  const pending = prompt === undefined ? task.pendingStart : null;
  const start = {
    ...pending,
    ...(agent && { agent, model }),
    ...(model && { model }),
    prompt: prompt ?? pending?.prompt,
  };
  return makeStart(runtime, task, { session: "new", ...start }, async (tx, now, started) => {
    const isPending = pending && pending.key === now.pendingStart?.key;
    if (!isPending || pending.asked) await moveOnMessage(tx, now, "person");
    await updateTask(tx, id, { pendingStart: isPending ? null : undefined, unattended: 0, problem: null });
    await along?.(tx, started);
  });
}

export function checkOnBoard({ archived, number }: TaskRecord): void {
  if (archived) throw conflict(`Task ${number} is archived.`, "Bring it back to the board first.");
}

/** Tells whoever has put a card in a step with an agent why none will start. */
export function noteSkippedStart({ caller }: Pick<Runtime, "caller">, { problem }: TaskRecord): void {
  if (!problem?.isSkip) return;
  const { message, hint } = failureFor(caller, problem);
  caller.notify(`${message} ${hint}`);
}

/** Makes the start of a new session pending. The next process that looks for due starts makes it. */
export function queueSession(tx: Db, task: TaskRecord, options: StartOptions, by: Mover): Promise<TaskRecord> {
  checkOnBoard(task);
  if (task.pendingStart)
    throw conflict(`An agent is already due to start on task ${task.number}.`, "Let that one run first.");
  return updateTask(tx, task.id, withPendingStart(task, { ...options, session: "new", asked: true }, by));
}

/** The tasks with a pending start that this machine can make, and that no blocker or run delays. Oldest first. */
export async function dueTasks(runtime: WithStore, only?: string): Promise<TaskRecord[]> {
  const { db } = runtime.store;
  await applyTaskEvents(runtime);
  // An archived task keeps its start, for when it is restored.
  const onBoard = (await readTasks(db, { hasPendingStart: true, id: only })).filter(({ archived }) => !archived);
  const pending = await startableHere(runtime, onBoard);
  const blockersOf = pending.length > 0 ? await openBlockers(db) : () => [];
  const due: TaskRecord[] = [];
  for (const task of pending)
    if (blockersOf(task.id).length === 0 && !(await hasUnfinishedRun(db, task))) due.push(task);
  return due;
}

/** Where machines share the store, one that lacks a task's repositories leaves its start to one that has them. */
async function startableHere(runtime: WithStore, tasks: TaskRecord[]): Promise<TaskRecord[]> {
  if (!runtime.store.isShared || tasks.length === 0) return tasks;
  const here = new Set((await gitRepositories(runtime)).map(({ id }) => id));
  return tasks.filter(({ repositories }) => repositories.every(({ repositoryId }) => here.has(repositoryId)));
}

/** The card was moved, or another process made the start, while this one was preparing it. */
class StartSuperseded extends Error {}

/** Makes the task's start, if one is due. A start that fails is dropped, and becomes the task's `problem`. */
export async function startIfDue(runtime: Runtime, stale: TaskRecord): Promise<Started | undefined> {
  await using _ = await holdTask(runtime, stale);
  const [task] = await dueTasks(runtime, stale.id);
  const pending = task?.pendingStart;
  if (!task || !pending) return undefined;
  try {
    const started = await makeStart(runtime, task, pending, async (tx, now) => {
      if (now.pendingStart?.key !== pending.key) throw new StartSuperseded();
      if (pending.asked) await moveOnMessage(tx, now, "automation");
      await updateTask(tx, task.id, { pendingStart: null });
    });
    crashPoint("task_started");
    return started;
  } catch (error) {
    await changeBoard(runtime, async (tx) => {
      if ((await getTask(tx, { id: task.id }))?.pendingStart?.key === pending.key)
        await updateTask(tx, task.id, { pendingStart: null, problem: toFailure(error) });
    });
    return undefined;
  }
}

/** What a start changes on the board. It is given the task as it is in the transaction that accepts the prompt. */
type OnBoard = (tx: Db, task: TaskRecord, started: Started) => Promise<void>;

async function makeStart(runtime: Runtime, task: TaskRecord, start: AgentStart, onBoard: OnBoard): Promise<Started> {
  if (start.session === "latest") {
    // After a reviewer's turn, work goes back to the session that did it.
    const { agent } = await settingsFor(runtime, task, start);
    const sessions = await sessionsOf(runtime.store.db, task);
    const session = latestOf(sessions.filter(({ settings }) => settings.agent.name === agent.name));
    if (session) {
      const prompt = { kind: "prompt", text: promptOf(task, start), model: start.model } as const;
      const along = (tx: Db, row: InboxRow) => commitStart(tx, { task, session, row }, onBoard);
      const row = await runtime.runs.accept(session, { ...prompt, along }, runtime.caller);
      return { task, session, row };
    }
  }
  return openSession(runtime, task, start, onBoard);
}

const promptOf = ({ description, title }: TaskRecord, { prompt }: StartOptions) =>
  prompt ?? (description.trim() || title);

async function commitStart(tx: Db, started: Started, onBoard: OnBoard): Promise<void> {
  const { task, session, row } = started;
  const { id } = task;
  await startBoardChange(tx);
  await linkSession(tx, id, session.id, row.entryId);
  await onBoard(tx, await updateTask(tx, (await findTask(tx, id)).id, { sandboxId: session.sandboxId }), started);
  crashPoint("task_start_recorded");
}

/** The caller holds the task, which ensures that its sandbox is made only once. */
async function openSession(
  runtime: EngineRuntime,
  task: TaskRecord,
  start: StartOptions,
  onBoard: OnBoard,
): Promise<Started> {
  const repository = await repositoryPathOf(runtime, task.repositories);
  const prompt = { text: promptOf(task, start) };
  const existing = task.sandboxId ? await openSandbox(runtime, task.sandboxId) : undefined;
  if (existing) await loadCheckpoint(existing); // This refuses if a repository is gone.
  const handover = await handoverFor(runtime, task, prompt.text);
  const sandbox = ({ id }: { id: string }) => planTaskSandbox(runtime, task, id);
  const options = { ...choicesFor(task, start), prompt };
  const { session, row } = await createSession(runtime, options, {
    files: existing ? { repository, shares: existing.record } : repository ? { repository, sandbox } : {},
    title: start.prompt === undefined ? task.title : "",
    thread: (tx, sessionId) => threadWith(tx, sessionId, handover),
    async along(tx, { session, row }) {
      assert(row, "A session with a message has a row.");
      await commitStart(tx, { task, session, row }, onBoard);
    },
  });
  assert(row, "A session with a message has a row.");
  return { task, session, row };
}

/** The first repository is the one whose settings, agents and extensions apply. */
export async function repositoryPathOf(runtime: WithStore, [first]: readonly TaskRepository[]) {
  return first && (await usableRepository(runtime, first.repositoryId)).path;
}

/** A start that names its own agent does not get the task's model. */
function choicesFor(task: Pick<TaskRecord, "agent" | "model">, start: StartOptions): Choices {
  const own = task.agent ?? "default";
  const { agent = own, model = (agent === own && task.model) || undefined } = start;
  return { agent, model };
}

/** Refuses if a run with these settings could not start. */
export async function settingsFor(
  runtime: EngineRuntime,
  task: Pick<TaskRecord, "repositories" | "agent" | "model">,
  start: StartOptions,
): Promise<Settings> {
  const repository = await repositoryPathOf(runtime, task.repositories);
  const settings = await firstSettings(runtime, repository, choicesFor(task, start));
  await checkRunnable(runtime, settings, { repository });
  return settings;
}
