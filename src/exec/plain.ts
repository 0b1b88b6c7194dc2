import type { Executor } from "./executor.ts";
import { ProcessTree } from "./processes/process-tree.ts";

/** Runs a program as it is, with all the user's rights. */
export const plainExecutor: Executor = {
  endsWithProgram: false,
  spawn: (launch, options) => new ProcessTree(launch, { ...options, watcherEnv: launch.env }),
  canNest: async () => true,
};
