// Stores a session that is new, forked or imported, in one transaction: whole, or not at all.
import { join } from "node:path";
import { crashPoint } from "../../core/crash-point.ts";
import type { Entry } from "../../core/entries.ts";
import { OffshootError, refused } from "../../core/errors.ts";
import { emptySummary } from "../../core/fold.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import type { InboxRow } from "../../core/inbox.ts";
import { branchOf, checkName, randomName } from "../../core/names.ts";
import type { Settings } from "../../core/settings.ts";
import { acceptPrompt } from "../../runs/input/accept.ts";
import type { Message } from "../../runs/input/message.ts";
import { SandboxLock, storeDraft } from "../../sandbox/checkpoints/lock.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { type NewSandbox, storeSandbox } from "../../sandbox/create.ts";
import { Git } from "../../sandbox/git/git.ts";
import { hasBranch } from "../../sandbox/git/head.ts";
import { ignoresCase } from "../../sandbox/git/repository.ts";
import { removeFolder } from "../../sandbox/system/disk.ts";
import { groups, stateFolderOf } from "../../sandbox/system/location.ts";
import type { SandboxRuntime, StoreRuntime } from "../../sandbox/system/runtime.ts";
import { getSession, insertSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { createThread } from "../../store/conversation/threads.ts";
import { sandboxResource } from "../../store/coordination/resources.ts";
import type { Db } from "../../store/db/schema.ts";
import type { SandboxRecord } from "../../store/files/sandboxes.ts";

export interface SessionPlan extends Partial<Pick<SessionRecord, "name" | "title" | "forkedFrom" | "parent">> {
  readonly settings: Settings;
  /** The git directory in which the session will have a branch. */
  readonly branchIn?: string | null;
  /** The entry that the session's thread continues from. */
  readonly after?: Entry;
  /** Gives the id of the session's thread, where that is not simply a new one. */
  thread?(tx: Db, sessionId: string): Promise<string>;
  /** Plans a sandbox of the session's own. */
  sandbox?(target: { id: string; folder: string; branch: string }): Promise<NewSandbox>;
  /** A sandbox that exists, to use instead. */
  readonly shares?: SandboxRecord;
  /** The first prompt. It commits with the session, so that a crash cannot leave a session that has lost it. */
  readonly message?: Message;
  /** Writes whatever else must commit with the session. If it throws, there is no session. */
  along?(tx: Db, created: CreatedSession): Promise<void>;
}

export interface CreatedSession {
  readonly session: SessionRecord;
  /** The accepted prompt, if there was one. */
  readonly row: InboxRow | undefined;
}

class NameTaken extends OffshootError {}

export async function storeSession(runtime: SandboxRuntime, plan: SessionPlan): Promise<CreatedSession> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await storeWithName(runtime, plan.name ?? randomName(attempt), plan);
    } catch (error) {
      if (plan.name !== undefined || !(error instanceof NameTaken)) throw error;
    }
  }
}

async function storeWithName(runtime: SandboxRuntime, name: string, plan: SessionPlan): Promise<CreatedSession> {
  const { store } = runtime;
  await checkNameFree(runtime, name, plan.branchIn ?? null);
  const [id, sandboxId, now] = [newId(), newId(), Date.now()];
  // The lease is held from before the first pin or blob, so that a `gc` leaves them alone.
  await using lease = plan.sandbox && (await store.leases.tryAcquire(sandboxResource(sandboxId)));
  let created: CreatedSession;
  let sandbox: NewSandbox | undefined;
  try {
    const folder = join(groups.sessions, `${name}-${sandboxId.slice(0, 6)}`);
    sandbox = await plan.sandbox?.({ id: sandboxId, folder, branch: branchOf(name) });
    crashPoint("session_planned");
    const { draft, record } = sandbox ?? {};
    created = await store.transaction(async (tx) => {
      if (draft) await storeDraft(tx, draft);
      if (record) await storeSandbox(runtime, tx, record);
      await sandbox?.along?.(tx, sandboxId);
      const files = record ?? plan.shares;
      const session: SessionRecord = {
        id,
        name,
        title: plan.title ?? "",
        settings: plan.settings,
        forkedFrom: plan.forkedFrom ?? null,
        repositoryId: files?.checkouts[0]?.repository.id ?? null,
        sandboxId: files?.id ?? null,
        threadId: await (plan.thread?.(tx, id) ?? createThread(tx, id, plan.after)),
        parent: plan.parent ?? null,
        closing: false,
        previousThreadId: null,
        summary: emptySummary,
        crashes: null,
        createdAt: now,
        updatedAt: now,
      };
      if (!(await insertSession(tx, session))) throw nameTaken(name);
      const row = plan.message && (await acceptPrompt(tx, id, plan.message));
      await plan.along?.(tx, { session, row });
      return { session, row };
    });
  } catch (error) {
    removeFolder(stateFolderOf(runtime.home, sandboxId));
    throw error;
  }
  crashPoint("session_stored");
  if (sandbox && lease) await new SandboxLock(new Sandbox(runtime, sandbox.record), lease).publish();
  return created;
}

/** Refuses a name that is illegal, is another session's, or would need a branch that the user already has. */
export async function checkNameFree(runtime: StoreRuntime, name: string, gitDir: string | null): Promise<void> {
  checkName(name);
  if (await getSession(runtime.store.db, { name })) throw nameTaken(name);
  if (!gitDir) return;
  const git = Git.in(gitDir, runtime.caller.env);
  const branch = branchOf(name);
  const list = ["for-each-ref", "--count=1", "--format=%(refname:strip=2)"];
  const taken = await git.maybe([...list, ...(ignoresCase(gitDir) ? ["--ignore-case"] : []), `refs/heads/${branch}`]);
  if (taken) {
    throw new NameTaken(
      "bad_input",
      `The repository already has a branch ${taken}.`,
      "Choose another name, or delete that branch.",
    );
  }
  if (await hasBranch(git, "session")) {
    const message = `The repository has a branch named 'session', so git cannot make ${branch}.`;
    throw refused(message, "Rename it with 'git branch -m session NEW'.");
  }
}

const nameTaken = (name: string) =>
  new NameTaken(
    "bad_input",
    `There is already a session named ${name}.`,
    phrase`Choose another name, or continue it: ${action("prompt", name)}`,
  );
