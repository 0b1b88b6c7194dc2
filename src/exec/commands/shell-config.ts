import { dirname } from "node:path";
import { type Environment, withoutGitLocations, withoutSecrets } from "../../core/environment.ts";
import type { Secrets } from "../../core/secrets/masking.ts";
import type { Confinement } from "../executor.ts";

/** Where and how a sandbox's commands run. */
export interface ShellConfig {
  readonly sandboxId: string;
  readonly folder: string;
  readonly outputFolder: string;
  readonly port: number;
  /** Our own environment. Its `PATH` finds what runs unconfined, and never leads to files that an agent writes. */
  readonly env: Environment;
  /** Values that the command gets in place of those in `env`, so that their paths lead into the sandbox. */
  readonly redirected?: Environment;
  /** If given, the command gets these variables, and none of `env`. */
  readonly only?: Environment;
  readonly confinement: Confinement | undefined;
  /** What to mask in the output, before it is logged or shown. A person's own commands have none. */
  readonly secrets?: () => Secrets;
}

/** The environment of anything run in a sandbox, by an agent or by a person. */
export function commandEnvironment(shell: Omit<ShellConfig, "sandboxId" | "confinement">): Environment {
  return {
    ...withoutGitLocations({ ...(shell.only ?? withoutSecrets(shell.env)), ...withoutSecrets(shell.redirected ?? {}) }),
    PORT: String(shell.port),
    PWD: shell.folder,
    OLDPWD: undefined,
    OFFSHOOT_OUTPUT: shell.outputFolder,
    // With the folder's `.git` deleted, git would otherwise climb to whatever repository lies above.
    GIT_CEILING_DIRECTORIES: dirname(shell.folder),
  };
}

/** These variables are added where nobody is there to close a pager or an editor, or to answer a prompt. */
export const unattended: Environment = {
  TERM: "dumb",
  NO_COLOR: "1",
  FORCE_COLOR: undefined,
  PAGER: "cat",
  GIT_PAGER: "cat",
  GH_PAGER: "cat",
  MANPAGER: "cat",
  EDITOR: "true",
  VISUAL: "true",
  GIT_EDITOR: "true",
  GIT_SEQUENCE_EDITOR: "true",
  GIT_TERMINAL_PROMPT: "0",
  GCM_INTERACTIVE: "never",
  GH_PROMPT_DISABLED: "1",
  SSH_ASKPASS_REQUIRE: "never",
  DEBIAN_FRONTEND: "noninteractive",
  // Python holds back what it prints to a pipe, which would leave nothing to show after a time-out or a crash.
  PYTHONUNBUFFERED: "1",
};
