// What a push refuses, beyond the gate: it publishes a whole history, and moves a branch that others can have.
import { conflict, OffshootError } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { isAncestor, mergeBases } from "../../sandbox/merging/commits.ts";
import { checkGitlinks } from "../../sandbox/merging/land.ts";
import { leakFinder } from "../../sandbox/secrets/leaks.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { nameOfDestination } from "../remotes/destination.ts";
import type { CommittedWork, GateOptions } from "../work/gate.ts";
import type { Owner } from "../work/owner.ts";
import { checkNoSecretsInCommits } from "../work/secret-checks.ts";
import { othersTip, type Route } from "./route.ts";

interface Texts extends Pick<GateOptions, "message" | "allowSecrets"> {
  readonly title?: string;
  readonly body?: string;
}

/** A script may paste a log into a description. The texts that we write ourselves are masked. */
export async function checkNoSecretsInTexts(runtime: SandboxRuntime, sandboxId: string, texts: Texts): Promise<void> {
  const text = [texts.message, texts.title, texts.body].join("\n");
  if (texts.allowSecrets || !text.trim()) return;
  const names = (await leakFinder(await openSandbox(runtime, sandboxId))).namesIn(text);
  if (names.length === 0) return;
  throw new OffshootError(
    "secret_found",
    `The text that was given holds ${listSome(names)}. Nothing was pushed.`,
    phrase`Take the secret out. If it is meant to be there, use ${option("allowSecrets")}.`,
  );
}

export async function checkPushable(
  owner: Owner,
  sandbox: Sandbox,
  work: CommittedWork,
  route: Route,
  { allowSecrets }: GateOptions,
): Promise<void> {
  if (!allowSecrets) await checkHistory(owner, sandbox, work, route);
  await checkGitlinks(work.checkout, work.changes);
  await checkNothingOverwritten(owner, work, route);
}

/** The commits under the work go along, and may be another session's, which have passed no gate. */
async function checkHistory({ name, sessionName }: Owner, sandbox: Sandbox, work: CommittedWork, route: Route) {
  const rewrite = action("prompt", sessionName, "take the secrets out of your earlier commits");
  await checkNoSecretsInCommits(sandbox, work, phrase`Have the agent rewrite them: ${rewrite}.`);

  const onRemote = [route.base?.target.tip, route.tip].flatMap((tip) => tip ?? []);
  const bases = await mergeBases(work.checkout, work.commit, onRemote);
  const [commit] = bases;
  if (!commit) return;
  const under = { ...work, parents: work.start.bases, changes: [], start: { ...work.start, commit, bases } };
  const remedy = phrase`${name} builds on those commits. Rewrite them on the branch that they came from, then try again.`;
  await checkNoSecretsInCommits(sandbox, under, remedy);
}

async function checkNothingOverwritten({ name, sessionName }: Owner, work: CommittedWork, route: Route) {
  const { destination, base, tip, pull } = route;
  const toKeep = destination.branch === base?.branch ? tip : othersTip(route);
  if (!toKeep || (await isAncestor(work.checkout, toKeep, work.commit))) return;
  const from = nameOfDestination(destination.record);
  if (pull?.status.state === "merged")
    throw conflict(
      `${pull.status.url} was merged, and a push would rewrite ${from}, which has commits of others. Nothing was pushed.`,
      phrase`Push to another branch, with ${option("branch")}.`,
    );
  throw conflict(
    `${from} has commits that ${name} lacks, which a push would overwrite. Nothing was pushed.`,
    phrase`Bring them in with ${action("sync", sessionName, from)}, or push to another branch, with ${option("branch")}.`,
  );
}
