import type { FileChanges } from "../../core/file-changes.ts";
import { changedLocalPaths, changedPaths } from "../../sandbox/checkpoints/changes.ts";
import type { Checkpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";

/** What differs between two checkpoints, in the form that an entry keeps. */
export const changesBetween = (sandbox: Sandbox, from: Checkpoint, to: Checkpoint): FileChanges => ({
  changed: changedPaths(sandbox, from, to),
  changedLocal: changedLocalPaths(sandbox, from, to),
});
