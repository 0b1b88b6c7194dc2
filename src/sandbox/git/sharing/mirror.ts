// On a machine that lacks the user's repository, a mirror in the home stands in for it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Repository } from "../../../store/files/repositories.ts";
import type { SandboxRecord } from "../../../store/files/sandboxes.ts";
import { cachePerStore, type SandboxRuntime } from "../../system/runtime.ts";
import { Git } from "../git.ts";

export const mirrorFolder = (home: string, repositoryId: string): string => join(home, "repositories", repositoryId);

/** The prefix of our refs in a user's repository. They also identify the repository after it has been moved. */
export const pinPrefix = (repository: Repository): string => `refs/offshoot/${repository.id}/`;

const onThisMachine = cachePerStore<Promise<boolean>>(256);

/** Looks for our refs, since a machine that is set up alike may have another clone at the same path. */
function isOnThisMachine(runtime: SandboxRuntime, repository: Repository): Promise<boolean> | boolean {
  const { id, gitDir } = repository;
  if (!gitDir) return true;
  if (!existsSync(gitDir)) return false;
  const list = ["for-each-ref", "--count=1", pinPrefix(repository)];
  const answer = onThisMachine(runtime).get(id) ?? Git.in(gitDir, runtime.caller.env).maybe(list).then(Boolean);
  onThisMachine(runtime).set(id, answer);
  return answer;
}

export const markOnThisMachine = (runtime: SandboxRuntime, { id }: Repository): void =>
  void onThisMachine(runtime).set(id, Promise.resolve(true));

/** Returns `record` with a mirror for each repository that is not on this machine. A mirror is created at first need. */
export async function withMirrors(runtime: SandboxRuntime, record: SandboxRecord): Promise<SandboxRecord> {
  if (!runtime.store.isShared) return record;
  // A session in a repository with no commit has pinned nothing there, so it has no refs to look for.
  if (record.here && (record.written?.runner ?? runtime.store.runnerId) === runtime.store.runnerId) return record;
  const checkouts = record.checkouts.map(async (checkout) => {
    if (await isOnThisMachine(runtime, checkout.repository)) return checkout;
    const { id } = checkout.repository;
    const path = mirrorFolder(runtime.home, id);
    return { ...checkout, repository: { id, path, gitDir: join(path, ".git") } };
  });
  return { ...record, checkouts: await Promise.all(checkouts) };
}
