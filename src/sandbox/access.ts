import type { CommandOptions, CommandResult } from "../exec/commands/options.ts";
import type { Git } from "./git/git.ts";
import type { Credentials } from "./secrets/credentials.ts";

/** What a tool may do with a sandbox. */
export interface SandboxAccess {
  readonly id: string;
  /** The real, absolute path of the folder. It never goes into text for a model. */
  readonly folder: string;
  /** Where commands' logs are, as `ID.log`. Models know it as `$OFFSHOOT_OUTPUT`, and can only read it. */
  readonly outputFolder: string;
  /** Git with the folder as its work tree and the user's ignore rules. It loads no config that an agent can write. */
  readonly git: Git;
  /** Each one's folder inside `folder`, empty where it is the only one, and `git` for that folder. */
  readonly checkouts: readonly { readonly dir: string; readonly git: Git }[];
  /** The user's credential files that lie in the folder, as they can in a repository of dotfiles. */
  credentials(): Promise<Credentials>;
  /** Must be awaited before a tool writes `path` (real and absolute) by itself, so that the bytes there are saved. */
  willWrite(path: string): Promise<void>;
  /** Puts a log back in the output folder from the store, as a fork needs. Does nothing for an unknown one. */
  recallOutput(id: string): Promise<void>;
  /** Runs a shell command in the folder. */
  run(command: string, options: CommandOptions): Promise<CommandResult>;
}
