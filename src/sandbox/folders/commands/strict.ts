// Strict isolation, for a host whose sessions belong to different people: a command is shown only what is its sandbox's.
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { badInput, unsupported } from "../../../core/errors.ts";
import { commitsOf } from "../../../core/files.ts";
import { option, phrase } from "../../../core/hints/phrase.ts";
import { isInside } from "../../../core/paths.ts";
import { checkStrictIsolation } from "../../../exec/confinement.ts";
import type { Confinement } from "../../../exec/executor.ts";
import { filesOf, loadCheckpoint } from "../../checkpoints/checkpoint.ts";
import type { Sandbox } from "../../checkpoints/sandbox.ts";
import type { Checkout } from "../../git/checkout.ts";
import { ensureFile } from "../../git/ensure-file.ts";
import { userConfigOf } from "../../git/user/config.ts";
import { hookFoldersOf } from "../../git/user/hooks.ts";
import { type ObjectsView, showRepository, showSubmodules, viewsFolder } from "../../git/visible-objects.ts";
import { removeFolder } from "../../system/disk.ts";
import { ownFolders } from "../../system/location.ts";
import { cachePerStore, type SandboxRuntime } from "../../system/runtime.ts";

const checks = cachePerStore<true>(1);

/** A sandbox stays strict in a process that was not opened so, which therefore has not checked yet. */
export async function checkCanIsolate(runtime: SandboxRuntime): Promise<void> {
  if (!runtime.strict && !checks(runtime).has("")) await checkStrictIsolation(runtime.caller.env);
  checks(runtime).set("", true);
}

/** Commands there need the user's own git directory, which holds every session's commits. */
export const notStrictHere = () =>
  badInput(phrase`A session with ${option("here")} cannot be strictly isolated.`, "Give it a folder of its own.");

/** An outside agent needs its login from the user's home, and its provider's key. */
export function checkAllowsOutsideAgents(isStrict: boolean): void {
  if (isStrict)
    throw unsupported(
      "An outside agent cannot work in a session that is strictly isolated.",
      "Use an agent of Offshoot's own.",
    );
}

/** It would run in the sandbox's folder with the host's rights, and `npx` there runs whatever the agent has written. */
export function checkAllowsServers(isStrict: boolean, servers: Readonly<Record<string, object>>): void {
  const [name] = Object.entries(servers).find(([, server]) => "command" in server) ?? [];
  if (isStrict && name)
    throw unsupported(
      `The MCP server '${name}' is a program, which cannot run in a session that is strictly isolated.`,
      "Run it yourself, and give its url.",
    );
}

/** Git commits nothing without one. The user's own, if they have one, wins in the checkout. */
const defaultIdentity = "[user]\n\tname = Agent\n\temail = agent@localhost\n";

export async function strictConfinement(sandbox: Sandbox, network: boolean): Promise<Confinement> {
  const { runtime, record, checkouts, privateFolders } = sandbox;
  if (record.here) throw notStrictHere();
  await checkCanIsolate(runtime);
  mkdirSync(privateFolders.temporary, { recursive: true });
  const isNewHome = mkdirSync(privateFolders.home, { recursive: true }) !== undefined;
  if (isNewHome) ensureFile(privateFolders.home, ".gitconfig", defaultIdentity);
  const inGit = checkouts.filter((checkout) => checkout.record.repository.gitDir);
  const hostFolders = [runtime.caller.cwd, runtime.caller.env.HOME || homedir(), ...ownFolders(runtime)];
  return {
    strict: privateFolders,
    hidden: [...hostFolders, ...checkouts.flatMap(({ record }) => [record.userFolder, record.repository.path])],
    writable: [...checkouts.map(({ folder }) => folder), ...inGit.map(({ gitDir }) => gitDir)],
    readOnly: [sandbox.folder, sandbox.outputFolder, ...(await Promise.all(inGit.map(sharedHooks))).flat()],
    replaced: (await Promise.all(checkouts.map((checkout) => visibleObjects(sandbox, checkout)))).flat(),
    network,
  };
}

/** Some of a checkout's hooks only call the repository's. */
async function sharedHooks(checkout: Checkout): Promise<string[]> {
  const { users, inner } = hookFoldersOf(checkout, await userConfigOf(checkout));
  return inner === undefined && !isInside("/dev", users) ? [users] : [];
}

async function visibleObjects(sandbox: Sandbox, checkout: Checkout): Promise<ObjectsView[]> {
  const { state, tree } = filesOf(await loadCheckpoint(sandbox), checkout);
  const own = checkout.record.repository.gitDir ? [await showRepository(checkout, commitsOf(state))] : [];
  return [...own, ...(await showSubmodules(checkout, [...tree.base.gitlinks.values()]))];
}

/** Deletes what only strict commands use, all of which is made again. */
export function clearPrivateFolders({ privateFolders, checkouts }: Sandbox): void {
  for (const folder of [...Object.values(privateFolders), ...checkouts.map(viewsFolder)]) removeFolder(folder);
}
