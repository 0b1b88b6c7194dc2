// Chooses and claims the session that an MCP server starts on.
import assert from "node:assert";
import { realpathSync } from "node:fs";
import { hostname } from "node:os";
import { isAbsolute, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { advise } from "../../core/caller.ts";
import { badInput, OffshootError, orUndefined } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { clientModel } from "../../core/settings.ts";
import { isUnrecordable } from "../../loop/context.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { firstSettings } from "../../runs/settings.ts";
import { Git } from "../../sandbox/git/git.ts";
import { commitOf, workTreeToUse } from "../../sandbox/git/repository.ts";
import type { StoreRuntime } from "../../sandbox/system/runtime.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { listMcpSessions, type McpSessionRecord, putMcpSession } from "../../store/coordination/mcp-sessions.ts";
import { claimResource } from "../../store/coordination/resources.ts";
import { currentRepository, sandboxIdOf } from "../find.ts";
import { planFiles } from "../lifecycle/plan-files.ts";
import { storeSession } from "../lifecycle/store-session.ts";
import type { Runtime } from "../runtime.ts";
import { type Claim, type ServerChoices, tryClaim } from "./claim.ts";
import { dropIfUnused, holdsWork, retire } from "./clean-up.ts";

/** A client that reconnects may start the new server before the old one has gone. */
const reconnectGraceMs = 2000;

/** The folder that a server was started from, as it was spelled. */
export function startFolderOf({ store, caller }: StoreRuntime): string {
  const { PWD = "" } = caller.env;
  const folder = isAbsolute(PWD) && orUndefined(() => realpathSync(PWD)) === caller.cwd ? resolve(PWD) : caller.cwd;
  // Only a database that machines share can meet one path on two of them. Elsewhere, a host's name may change.
  return store.dialect === "postgres" ? `${hostname()}:${folder}` : folder;
}

export type FirstClaim = Claim & { readonly resumed: boolean };

/** Claims the last session of the server's start folder if that holds work, and otherwise a new one. */
export async function claimFirstSession(runtime: Runtime, choices: ServerChoices): Promise<FirstClaim> {
  await checkCanBranch(runtime);
  const startFolder = startFolderOf(runtime);
  const repository = await currentRepository(runtime);
  const listed = repository ? await listMcpSessions(runtime.store.db, repository.id) : [];
  const ours = listed.filter((each) => each.startFolder === startFolder);
  const last = await claimLast(runtime, ours);
  if (last && choices.base !== undefined)
    advise(
      runtime.caller,
      phrase`${last.session.name} holds work, so it continues. ${option("base")} applies once that is merged or removed.`,
    );
  const claim = last ?? (await claimNew(runtime, startFolder, choices));
  // Clean up after servers that were killed. Live servers, this one too, hold their claims and are skipped.
  for (const orphan of listed.filter(({ hasChanged }) => !hasChanged)) {
    await using left = await claimListed(runtime, orphan);
    if (left) await dropIfUnused(runtime, left.session);
  }
  return { ...claim, resumed: last !== undefined };
}

async function checkCanBranch({ caller }: Pick<Runtime, "caller">): Promise<void> {
  if (!(await workTreeToUse(caller.cwd, caller.env))) {
    const hint = phrase`Have the user start the client in one, or add ${option("dir")} to the server's arguments.`;
    throw new OffshootError(
      "not_a_repository",
      `The server was started in ${caller.cwd}, which is not in a git repository.`,
      hint,
    );
  }
  if (!(await commitOf(Git.in(caller.cwd, caller.env), "HEAD"))) {
    const message = "This repository has no commit yet, so there is nothing to branch from.";
    throw badInput(message, "Have the user make a first commit, then call the tool again.");
  }
}

async function claimLast(runtime: Runtime, newestFirst: readonly McpSessionRecord[]): Promise<Claim | undefined> {
  const deadline = Date.now() + reconnectGraceMs;
  for (const listed of newestFirst) {
    const claim = await claimListed(runtime, listed, deadline);
    if (!claim) continue;
    let isResumed = false;
    try {
      isResumed = await holdsWork(runtime, claim.session);
      if (isResumed) return claim;
      // A session that only read does not count as the last one.
      if ((await retire(runtime, claim.session)) !== "deleted") return undefined;
    } catch (error) {
      if (!(error instanceof OffshootError) || isUnrecordable(error)) throw error;
      // The session's commits may be gone if the repository was cloned again. That must not block every later server.
      const { name } = claim.session;
      advise(
        runtime.caller,
        phrase`${name} cannot be continued: ${error.message} To delete it: ${action("forceRemove", name)}`,
      );
      return undefined;
    } finally {
      if (!isResumed) await claim[Symbol.asyncDispose]();
    }
  }
  return undefined;
}

async function claimListed(
  runtime: Pick<Runtime, "runs" | "store">,
  { sessionId }: McpSessionRecord,
  deadline = 0,
): Promise<Claim | undefined> {
  for (;;) {
    const session = await getSession(runtime.store.db, { id: sessionId });
    const claim = session && (await tryClaim(runtime, session));
    if (claim || !session || Date.now() >= deadline) return claim;
    await sleep(40);
  }
}

async function claimNew(runtime: EngineRuntime, startFolder: string, { base = "HEAD" }: ServerChoices): Promise<Claim> {
  const { repository, subfolder, ...files } = await planFiles(runtime, runtime.caller.cwd, { base });
  const settings = { ...(await firstSettings(runtime, repository, { model: clientModel })), subfolder };
  let lease: Lease | undefined;
  try {
    const { session } = await storeSession(runtime, {
      branchIn: files.branchIn,
      settings,
      // The sandbox is claimed before it is stored, or a server that starts just then would clean it up.
      async sandbox(to) {
        await lease?.[Symbol.asyncDispose](); // An earlier try may have claimed a name that was taken.
        lease = await runtime.store.leases.tryAcquire(claimResource(to.id));
        return files.sandbox?.(to) ?? assert.fail("A session in a repository has a sandbox.");
      },
      along: (tx, { session }) =>
        putMcpSession(tx, { sandboxId: sandboxIdOf(session), sessionId: session.id, startFolder, hasChanged: false }),
    });
    return { ...(lease ?? assert.fail("Nobody else knows of a new sandbox.")), session };
  } catch (error) {
    await lease?.[Symbol.asyncDispose]();
    throw error;
  }
}
