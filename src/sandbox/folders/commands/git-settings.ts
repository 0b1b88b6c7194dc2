// Extra settings for the git of an agent's commands: a way to sign, and in the user's own folder, ignore rules.
import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { withoutSecrets } from "../../../core/environment.ts";
import { toBytePath, toText } from "../../../core/files.ts";
import { isInside } from "../../../core/paths.ts";
import type { ShellConfig } from "../../../exec/commands/shell-config.ts";
import { findProgram, searchPath } from "../../../exec/search-path.ts";
import { shellWord } from "../../../exec/shell-word.ts";
import type { SigningSetup } from "../../../exec/signers.ts";
import type { Sandbox } from "../../checkpoints/sandbox.ts";
import type { Checkout } from "../../git/checkout.ts";
import { configText, type GitConfig } from "../../git/config.ts";
import { ensureFile } from "../../git/ensure-file.ts";
import { headFolderOf } from "../../git/head.ts";
import { userConfigOf } from "../../git/user/config.ts";
import { hookFoldersOf } from "../../git/user/hooks.ts";
import { excludeRulesFor, withNewline } from "../../git/user/info-rules.ts";
import { expandHome, namesIn, readIfThere, realPathOf, statOf } from "../../system/disk.ts";

/** The settings go through the environment, since we never write the user's config, and apply to one repository. */
export async function withGitSettings({ checkouts }: Sandbox, shell: ShellConfig): Promise<ShellConfig> {
  const includes: string[] = [];
  const readOnly: string[] = [];
  for (const checkout of checkouts.filter(({ record }) => record.repository.gitDir)) {
    const config = await userConfigOf(checkout);
    const setup = shell.confinement && signingSetupOf(checkout, config);
    const files = [
      checkout.here && ignoringWorktrees(checkout, config),
      setup && (await signingConfig(checkout, setup)),
    ].filter((file) => typeof file === "string");
    readOnly.push(...files.map((file) => dirname(file)));
    // The user's hooks may lie in a temporary folder, which is writable.
    const { users, inner } = hookFoldersOf(checkout, config);
    if (inner === undefined && !isInside("/dev", users)) readOnly.push(users);

    for (const file of files) {
      const gitDir = realPathOf(headFolderOf(checkout)).replace(/[\\*?[]/g, "\\$&");
      for (const pattern of checkout.here ? [gitDir] : [gitDir, `${gitDir}/worktrees/`])
        includes.push(`${shellWord(`includeIf.gitdir:${pattern}.path`)}=${shellWord(file)}`);
    }
  }
  const parameters = [shell.env.GIT_CONFIG_PARAMETERS ?? "", ...includes].join(" ").trim();
  return {
    ...shell,
    redirected: includes.length > 0 ? { ...shell.redirected, GIT_CONFIG_PARAMETERS: parameters } : shell.redirected,
    confinement: shell.confinement && { ...shell.confinement, readOnly: [...shell.confinement.readOnly, ...readOnly] },
  };
}

/** Gives a config file that names the stand-in for the signing program. It lies in the stand-in's folder. */
async function signingConfig({ runtime }: Checkout, setup: SigningSetup): Promise<string> {
  const standIn = await runtime.commands.signers.standInFor(setup, withoutSecrets(runtime.caller.env), runtime.home);
  ensureFile(dirname(standIn), "config", configText([{ key: `gpg.${setup.format}.program`, value: standIn }]));
  return join(dirname(standIn), "config");
}

const defaultPrograms = { openpgp: "gpg", x509: "gpgsm", ssh: "ssh-keygen" };

/** Returns undefined if the user has no key, or one that needs no file: a command can use `ssh-agent` by itself. */
function signingSetupOf({ runtime, folder, userFolder }: Checkout, config: GitConfig): SigningSetup | undefined {
  const { env } = runtime.caller;
  const [format = "openpgp", key] = [config.get("gpg.format"), config.get("user.signingkey")];
  if (format !== "openpgp" && format !== "x509" && format !== "ssh") return undefined;
  const keys = [`gpg.${format}.program`, ...(format === "openpgp" ? ["gpg.program"] : [])];
  const named = config.entries.findLast((entry) => keys.includes(entry.key))?.value ?? defaultPrograms[format];
  const program = named.includes("/")
    ? resolve(userFolder, expandHome(named, env))
    : findProgram(named, searchPath(env));
  // The program runs unconfined, so it must not be one that the agent can edit.
  if (!program || isInside(folder, program) || isInside(folder, realPathOf(program))) return undefined;

  if (format !== "ssh") {
    const hasKey = key || config.isOn("commit.gpgsign") || existsSync(env.GNUPGHOME ?? expandHome("~/.gnupg", env));
    return hasKey ? { format, program, keyNames: key ? [key] : [] } : undefined;
  }
  if (!key || /^(key::|ssh-)/.test(key)) return undefined;
  const inRealHome = expandHome(key, { HOME: realPathOf(expandHome("~", env)) });
  return { format, program, keyNames: [resolve(userFolder, expandHome(key, env)), inRealHome] };
}

/** Writes a config file that ignores the worktrees in the user's folder, which `git add -A` would add as submodules. */
function ignoringWorktrees({ runtime, folder, stateFolder, record }: Checkout, config: GitConfig): string | undefined {
  const { env } = runtime.caller;
  const source = `${record.repository.gitDir}`;
  const inside = (statOf(source, "worktrees")?.isDirectory() ? namesIn(source, "worktrees") : []).flatMap((name) => {
    const link =
      statOf(source, `worktrees/${name}/gitdir`) && readIfThere(join(source, "worktrees", toText(name), "gitdir"));
    const top = link && dirname(resolve(source, "worktrees", name, link.trimEnd()));
    return top && top !== folder && isInside(folder, top) ? toBytePath(relative(folder, top)) : [];
  });
  if (inside.length === 0) return undefined;
  const users = config.get("core.excludesfile") ?? join(env.XDG_CONFIG_HOME || "~/.config", "git/ignore");
  const rules = users ? readIfThere(resolve(folder, expandHome(users, env))) : "";
  const to = join(stateFolder, "commands");
  ensureFile(to, "ignore", withNewline(rules) + excludeRulesFor(inside));
  ensureFile(to, "config", configText([{ key: "core.excludesfile", value: join(to, "ignore") }]));
  return join(to, "config");
}
