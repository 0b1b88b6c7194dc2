import { busy, noSuch, refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { branchOf } from "../../core/names.ts";
import { wellFormed } from "../../core/text/text.ts";
import { driverOf } from "../../drivers/driver.ts";
import { checkNotInTerminal } from "../../runs/leases.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { hasBranch } from "../../sandbox/git/head.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { viewSession } from "../../views/session.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";
import { type Claim, tryClaim } from "./claim.ts";

const pickOne = "Pick one of the branches that the sessions tool lists.";

/** Finds the session that owns a branch, in the same repository as `from`. The session's name is accepted too. */
export async function sessionOnBranch(
  runtime: SandboxRuntime,
  from: SessionRecord,
  given: string,
): Promise<SessionRecord> {
  const branch = wellFormed(given).trim();
  const { main } = await openSandbox(runtime, sandboxIdOf(from));
  const isSessions = branch.startsWith(branchOf(""));
  const exists = await hasBranch(main.user, branch);
  const name = isSessions ? branch.slice(branchOf("").length) : branch;
  const session = isSessions || !exists ? await getSession(runtime.store.db, { name }) : undefined;
  if (session?.repositoryId === from.repositoryId && (await viewSession(runtime, session)).branch === branchOf(name))
    return session;

  if (!exists) throw noSuch("session branch", branch, pickOne);
  const whose = branch === main.record.baseBranch ? "the repository's own branch" : "not a session's branch";
  const hint = `To bring its commits into your branch, use sync. ${pickOne}`;
  throw refused(`${branch} is ${whose}, and a server works only on a session's.`, hint);
}

export async function claimOrRefuse(runtime: Runtime, session: SessionRecord): Promise<Claim> {
  const claim = await tryClaim(runtime, session);
  if (claim) return claim;
  await checkNotInTerminal(runtime, session);
  const branch = branchOf(session.name);
  const driver = await driverOf(runtime, session);
  const message =
    driver.kind === "mcp"
      ? `Another server, in process ${driver.server.pid}, works on ${branch}, and two never share a branch.`
      : `A run on ${branch} is under way, or waits for a person.`;
  const hint = phrase`Try again once it has ended. For a copy of that work, the user can run: ${action("fork", session.name)}`;
  throw busy(message, hint);
}
