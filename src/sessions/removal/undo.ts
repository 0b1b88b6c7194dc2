// Brings back what was removed and is not yet erased. The folder is written again when something needs it.
import { crashPoint } from "../../core/crash-point.ts";
import { conflict, notFound, toFailure } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { branchOf, checkName, firstFree } from "../../core/names.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { lockForRemoval } from "../../sandbox/acquire.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { insertSaved, listRemoved, type RemovedRecord, takeRemoved } from "../../store/conversation/removed.ts";
import { indexMetadata } from "../../store/conversation/session-metadata.ts";
import { childrenOf, getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { type CheckoutRecord, getSandbox, isBranchInUse } from "../../store/files/sandboxes.ts";
import { currentRepository, findSession } from "../find.ts";
import { checkNameFree } from "../lifecycle/store-session.ts";
import { holdMembership } from "./remove-all.ts";

/** `given` is the session's id or its old name. If several had that name, it means the one that was removed last. */
export async function undoRemoveSession(
  runtime: SandboxRuntime,
  given: string,
  { name: newName }: { readonly name?: string } = {},
): Promise<SessionRecord> {
  const { db } = runtime.store;
  const [removed, ...sameName] = await findRemoved(db, "session", given);
  const name = newName ?? removed.name;
  await checkOwnerNotRemoved(db, removed);
  checkName(name);
  if (await getSession(db, { name })) throw nameTaken(removed, name);

  await undoRemoval(runtime, removed, {
    write: (tx, group) => insertSessions(tx, group, { id: removed.id, name }),
    checkouts: (lock) => withFreeBranches(lock, removed.name, name),
  });
  if (sameName.length > 0) {
    const ids = sameName.map(({ id }) => id).join(", ");
    runtime.caller.notify(
      `Earlier sessions named ${removed.name} were removed too. Each can be brought back by its id: ${ids}.`,
    );
  }
  return findSession(runtime, removed.id, { exact: true });
}

export async function findRemoved(db: Db, kind: RemovedRecord["kind"], given: string) {
  const [first, ...rest] = await listRemoved(db, { kind, called: wellFormed(given) });
  if (first) return [first, ...rest] as const;
  throw notRemoved(kind, given);
}

const notRemoved = (kind: RemovedRecord["kind"], given: string) =>
  notFound(
    `There is no removed ${kind} '${clip(given, 80)}' to bring back.`,
    phrase`${action("previewGc")} lists what can be brought back. What ${action("gc")} has erased cannot.`,
  );

const nameTaken = ({ id }: RemovedRecord, name: string) =>
  conflict(
    `There is another session named ${name} now.`,
    phrase`Rename that one, or bring this one back under a new name: ${action("undoRemove", id, "NAME")}`,
  );

/** A subagent cannot come back without the parent whose folder it works in, nor a task's session without the task. */
async function checkOwnerNotRemoved(db: Db, { id, name, groupId, rows }: RemovedRecord): Promise<void> {
  const ownerId = groupId === id ? rows.task_sessions?.[0]?.task_id : groupId;
  const [owner] = ownerId ? await listRemoved(db, { called: ownerId }) : [];
  if (!owner) return;
  const [whose, undo] =
    owner.kind === "task"
      ? [`task ${owner.name}`, action("undoRemoveTask", owner.name)]
      : [owner.name, action("undoRemove", owner.id)];
  const message = `${name} belongs to ${whose}, which has been removed too.`;
  throw conflict(message, phrase`Bring that back first: ${undo}`);
}

interface UndoSteps {
  /** Inserts the rows of all that was removed together. */
  write(tx: Db, group: readonly RemovedRecord[]): Promise<void>;
  /** Returns the sandbox's checkouts, if their branches need other names. */
  checkouts?(lock: SandboxLock): Promise<readonly CheckoutRecord[]>;
}

export async function undoRemoval(runtime: SandboxRuntime, removed: RemovedRecord, steps: UndoSteps): Promise<void> {
  const { store } = runtime;
  const { sandboxId } = removed;
  const restore = async (tx: Db) => {
    const group = await takeRemoved(tx, removed.groupId);
    if (group.length === 0) throw notRemoved(removed.kind, removed.name);
    await steps.write(tx, group);
  };
  await using _ = sandboxId ? await holdMembership(runtime, sandboxId) : undefined;
  if (!sandboxId || (await getSandbox(store.db, sandboxId))?.pending?.kind !== "remove")
    return await store.transaction(restore);

  // If the repository has moved and we are in it, looking it up records the move.
  await currentRepository(runtime);
  await using lock = await lockForRemoval(runtime, sandboxId);
  const checkouts = (await steps.checkouts?.(lock)) ?? lock.sandbox.record.checkouts;
  await lock.commitWith({ pending: null, checkouts }, restore);
  crashPoint("removal_undone");
  await publishBranches(lock);
}

/** A failure here does not fail the undo, and the next holder of the lock tries again. */
async function publishBranches(lock: SandboxLock): Promise<void> {
  const { caller } = lock.sandbox.runtime;
  try {
    await lock.publish();
  } catch (error) {
    return caller.notify(toFailure(error).message);
  }
  for (const { record, isMirrored } of lock.sandbox.checkouts)
    if (record.branch && !record.published && !isMirrored)
      caller.notify(
        `The branch ${record.branch} in ${record.repository.path} is at another commit, and was left there.`,
      );
}

/** The branches follow the session's name if that is new, or if another session has them now. */
async function withFreeBranches({ sandbox }: SandboxLock, oldName: string, name: string) {
  const { runtime } = sandbox;
  const { checkouts, id } = sandbox.record;
  const { branch, repository } = sandbox.main.record;
  if (!branch?.startsWith(branchOf(""))) return checkouts;
  const isRenamed = branch === branchOf(oldName) && name !== oldName;
  if (!isRenamed && !(await isBranchInUse(runtime.store.db, repository.id, branch, id))) return checkouts;
  await checkNameFree(runtime, name, repository.gitDir);
  return checkouts.map((each) => ({ ...each, branch: each.branch?.replace(branch, () => branchOf(name)) ?? null }));
}

/** The session `named` gets exactly that name. Any other whose name is taken gets a number after it. */
export async function insertSessions(tx: Db, group: readonly RemovedRecord[], named?: { id: string; name: string }) {
  const createdAt = ({ rows }: RemovedRecord) => rows.sessions?.[0]?.created_at ?? 0;
  for (const removed of group.toSorted((a, b) => createdAt(a) - createdAt(b))) {
    const [row] = removed.rows.sessions ?? [];
    if (!row) continue;
    const name = row.id === named?.id ? named.name : await firstFree(row.name, (name) => getSession(tx, { name }));
    // The parent may have started another subagent for the same call.
    const siblings = row.parent_id ? await childrenOf(tx, row.parent_id) : [];
    const isReplaced = siblings.some(({ parent }) => parent?.callKey === row.parent_call_key);
    const session = {
      ...row,
      name,
      phase: JSON.parse(row.summary).phase,
      ...(isReplaced && { parent_id: null, parent_call_key: null }),
    };
    // The name is claimed before anything refers to the session, since another process may be taking it.
    await insertSaved(tx, removed, { sessions: [session] });
    const inserted = await getSession(tx, { id: row.id });
    if (!inserted) throw nameTaken(removed, name);
    await indexMetadata(tx, inserted);
    await insertSaved(tx, removed, { ...removed.rows, sessions: [] });
  }
}
