import assert from "node:assert";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { badInput, unsupported } from "../../../core/errors.ts";
import { option, phrase } from "../../../core/hints/phrase.ts";
import type { ShellConfig } from "../../../exec/commands/shell-config.ts";
import { confineMode, confiner } from "../../../exec/confinement.ts";
import type { Confinement, ConfinementCheck } from "../../../exec/executor.ts";
import { privateHome, systemSearchPath } from "../../../exec/system-files.ts";
import type { Sandbox } from "../../checkpoints/sandbox.ts";
import { poolFolder } from "../../git/nested/pool.ts";
import { followUserGit } from "../../git/user/follow.ts";
import { credentialsFor, hidingCredentials } from "../../secrets/hiding.ts";
import { SecretTracker } from "../../secrets/tracker.ts";
import { foldersToHide, ownSkillsFolder } from "../../system/location.ts";
import { cachePerStore, type SandboxRuntime } from "../../system/runtime.ts";
import { redirectedVariables } from "./environment.ts";
import { withGitSettings } from "./git-settings.ts";
import { strictConfinement } from "./strict.ts";

const checks = cachePerStore<Promise<ConfinementCheck>>(1);

/** Whether commands are confined. Throws if that is impossible but required, by `OFFSHOOT_CONFINE=on` or no network. */
export async function isConfined(runtime: SandboxRuntime, { network }: { network: boolean }): Promise<boolean> {
  const mode = confineMode(runtime.caller.env);
  if (mode === "off" && network) return false;
  if (mode === "off") {
    const hint = phrase`Unset OFFSHOOT_CONFINE, or allow the network with ${option("network")}.`;
    throw badInput("Commands can be cut off from the network only when they are confined.", hint);
  }
  const checking = checks(runtime).get("") ?? confiner.check(runtime.caller.env);
  checks(runtime).set("", checking);
  const check = await checking;
  if (check.works) return true;
  if (mode === "on" || !network) {
    const what = network ? "confined" : "cut off from the network";
    throw unsupported(`Commands cannot be ${what}: ${check.reason}.`, check.hint);
  }
  const told = join(runtime.home, "told-unconfined");
  if (!existsSync(told)) {
    runtime.caller.notify(
      `Commands are not confined, since ${check.reason}: an agent can change any file that you can. ${check.hint}`,
    );
    writeFileSync(told, "");
  }
  return false;
}

/** Where and how an agent's commands run. The folder must be ready. The credentials of `owners` stay readable. */
export async function agentShell(
  sandbox: Sandbox,
  { network, owners }: { network: boolean; owners?: readonly string[] },
): Promise<ShellConfig> {
  if (sandbox.isStrict) return strictShell(sandbox, network);
  const confinement = (await isConfined(sandbox.runtime, { network }))
    ? hidingCredentials(sandbox, confinementOf(sandbox, network), await credentialsFor(sandbox, owners))
    : undefined;
  const tracker = await SecretTracker.of(sandbox);
  const secrets = () => tracker.current();
  return withGitSettings(sandbox, { ...(await unconfinedShell(sandbox)), confinement, secrets });
}

async function strictShell(sandbox: Sandbox, network: boolean): Promise<ShellConfig> {
  const [shell, tracker] = [await bareShell(sandbox), await SecretTracker.of(sandbox)];
  const only = {
    PATH: systemSearchPath.join(":"),
    HOME: privateHome,
    LANG: "C.UTF-8",
    ...sandbox.runtime.strict?.commandEnv,
  };
  return { ...shell, only, confinement: await strictConfinement(sandbox, network), secrets: () => tracker.current() };
}

export async function unconfinedShell(sandbox: Sandbox): Promise<ShellConfig> {
  return { ...(await bareShell(sandbox)), redirected: await redirectedVariables(sandbox) };
}

async function bareShell(sandbox: Sandbox): Promise<ShellConfig> {
  const { record, folder, outputFolder, runtime } = sandbox;
  assert(record.port !== null, "A folder that is ready has a port.");
  mkdirSync(outputFolder, { recursive: true });
  for (const checkout of sandbox.checkouts) await followUserGit(checkout);
  return {
    sandboxId: record.id,
    folder,
    outputFolder,
    port: record.port,
    env: runtime.caller.env,
    confinement: undefined,
  };
}

function confinementOf(sandbox: Sandbox, network: boolean): Confinement {
  const { home } = sandbox.runtime;
  const writable = sandbox.checkouts.map(({ folder }) => folder);
  // What a command put beside the checkouts would be in no checkpoint.
  const readOnly = [
    sandbox.outputFolder,
    ownSkillsFolder(home),
    ...(writable.includes(sandbox.folder) ? [] : [sandbox.folder]),
  ];
  for (const { record, gitDir, here } of sandbox.checkouts) {
    const theirs = record.repository.gitDir;
    readOnly.push(poolFolder(home, record.repository.id));
    if (!here) {
      // Without a repository, only our own git uses that directory, and would run whatever its config names.
      if (theirs) writable.push(gitDir);
      // The user's folders are named one by one, since they may lie in a temporary folder, which is writable.
      readOnly.push(join(gitDir, "hooks"), record.repository.path, record.userFolder, ...(theirs ? [theirs] : []));
    } else if (theirs) {
      // The user's own git runs, unconfined, whatever their hooks and config name.
      writable.push(theirs);
      readOnly.push(join(theirs, "hooks"), join(theirs, "config"));
    }
  }
  return { hidden: foldersToHide(sandbox.runtime), writable, readOnly, network };
}
