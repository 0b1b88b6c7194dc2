// What every import has in common, whatever its format.
import { realpathSync } from "node:fs";
import { orUndefined } from "../core/errors.ts";
import type { Choices } from "../runs/settings.ts";
import { findWorkTree } from "../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { type FilesPlan, planFiles } from "../sessions/lifecycle/plan-files.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { RepositoryLocation } from "../store/files/repositories.ts";

export interface ImportOptions extends Choices {
  readonly name?: string;
  /** Work in the current folder itself. Not for an export that has files of its own. */
  readonly here?: boolean;
}

export interface Imported {
  readonly session: SessionRecord;
  /** The program that wrote it. */
  readonly from: string;
  /** False if the very same had been imported before. `session` is then that one, unchanged. */
  readonly isNew: boolean;
}

/** The files as they are now. An agent that worked in this folder has left its work uncommitted, so that comes too. */
export async function currentFiles(
  runtime: SandboxRuntime,
  path: string,
  { here }: ImportOptions,
): Promise<FilesPlan & { readonly location: RepositoryLocation }> {
  const exceptFile = orUndefined(() => realpathSync(path)); // A pipe has no real path.
  const plan = await planFiles(runtime, runtime.caller.cwd, here ? { here } : { withChanges: true, exceptFile });
  const around = (await findWorkTree(runtime.caller.cwd, runtime.caller.env))?.repository;
  return { ...plan, location: around?.path === plan.repository ? around : { path: plan.repository, gitDir: null } };
}
