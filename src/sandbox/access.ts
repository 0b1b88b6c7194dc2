import type { CommandOptions, CommandResult } from "../exec/commands/options.ts";
import type { Git } from "./git/git.ts";
import type { OutsideAccess } from "./readable.ts";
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
  /** Each checkout's path in `folder`, which is empty if there is only one, and `git` for that checkout. */
  readonly checkouts: readonly { readonly dir: string; readonly git: Git }[];
  /** The user's credential files that lie in the folder, as they can in a repository of dotfiles. */
  credentials(): Promise<Credentials>;
  /** What may be read outside the folder. */
  outside(): Promise<OutsideAccess>;
  /** Saves the bytes at the real, absolute `path`. A tool must await this before it writes the file itself. */
  willWrite(path: string): Promise<void>;
  /** Copies a log from the store to the output folder, as a fork needs. An unknown id does nothing. */
  recallOutput(id: string): Promise<void>;
  /** Says, in words for a model, which steps wrote these lines of the file at `path` from the folder. */
  blame(path: string, range: { readonly from?: number; readonly to?: number }): Promise<string>;
  run(command: string, options: CommandOptions): Promise<CommandResult>;
}
