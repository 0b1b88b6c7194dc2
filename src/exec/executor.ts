import type { Environment } from "../core/environment.ts";
import { type Launch, ProcessTree, type SpawnOptions } from "./processes/process-tree.ts";

/**
 * Starts an agent's commands, outside agents and MCP servers. Every executor keeps these promises, and
 * test/exec/contract.test.ts holds each to them:
 *
 * - The program gets exactly the arguments, folder and pipes that it was given, and the variables in `env`.
 * - Everything that the program starts belongs to its `ProcessTree`, even what leaves its process group.
 * - `terminate` gives each of those processes SIGTERM and time to tidy up. Once `kill` resolves, none is left.
 * - None outlives this process, however this process dies.
 */
export interface Executor {
  /** Whether the program's exit ends all that it started. A background command then has to keep it alive. */
  readonly endsWithProgram: boolean;
  spawn(launch: Launch, options: SpawnOptions): ProcessTree;
  /** Whether a program in `cwd` can start a sandbox of its own, as some outside agents do for their commands. */
  canNest(cwd: string): Promise<boolean>;
}

/** Runs a program as it is, with all the user's rights. */
export const plainExecutor: Executor = {
  endsWithProgram: false,
  spawn: (launch, options) => new ProcessTree(launch, { ...options, watcherEnv: launch.env }),
  canNest: async () => true,
};

/**
 * What a confined program may touch. The rest is read-only, except for temporary and cache folders. Where paths nest the
 * deeper one wins; where they are the same, `hidden` wins over `writable`, and that over `readOnly`.
 */
export interface Confinement {
  readonly hidden: readonly string[];
  readonly writable: readonly string[];
  /** A path that is missing from a writable folder becomes an empty folder, so that no command can create it. */
  readonly readOnly: readonly string[];
  /** Files or folders that are shown, read-only, with the content of another. */
  readonly replaced?: readonly { readonly path: string; readonly source: string }[];
  readonly network: boolean;
  /**
   * Nothing else is seen at all, but for the system's programs. These folders stand in for the home and the temporary ones,
   * and `hidden` matters only for what lies among those programs.
   */
  readonly strict?: PrivateFolders;
  /** A line to add to a command's output, if it seems to have missed something that is hidden. */
  explain?(command: string, output: string, hasFailed: boolean): string | undefined;
}

export interface PrivateFolders {
  readonly home: string;
  readonly temporary: string;
}

export type ConfinementCheck =
  { readonly works: true } | { readonly works: false; readonly reason: string; readonly hint: string };

/**
 * A way to enforce a `Confinement`. In both methods `env` is our own environment and not the program's, whose `PATH`
 * may lead to files that an agent writes.
 */
export interface Confiner {
  readonly name: string;
  /** Tries it out, since being installed is not enough: containers and some distributions forbid what it needs. */
  check(env: Environment, options?: { strict: boolean }): Promise<ConfinementCheck>;
  executor(confinement: Confinement, env: Environment): Executor;
}
