// A checkout borrows its repository's objects, and every session's commits are kept there. So a strictly isolated command
// is shown a folder of the checkout's own in their place, with copies of only what its own history needs.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readIfThere } from "../system/disk.ts";
import { type Checkout, untrustedGit } from "./checkout.ts";
import { exitOf, type Git, lineSeparated } from "./git.ts";
import { poolFor } from "./nested/repositories.ts";
import { presentIn } from "./objects.ts";
import { copiedRefs, refsListedIn } from "./refs.ts";

/** A folder of objects, and the one that commands see in its place. */
export interface ObjectsView {
  readonly path: string;
  readonly source: string;
}

/** All of it can be made again. */
export const viewsFolder = ({ stateFolder }: Checkout): string => join(stateFolder, "visible-objects");

const ownView = (checkout: Checkout) => join(viewsFolder(checkout), "repository");

/** Shows `commits`, the branch that the checkout started from, and what is staged. Git runs only if the commits are new. */
export async function showRepository(checkout: Checkout, commits: readonly string[]): Promise<ObjectsView> {
  const { record, gitDir } = checkout;
  const view = ownView(checkout);
  await dropOthersRefs(checkout);
  const base = copiedRefs(checkout).get(`refs/heads/${record.baseBranch}`);
  await whenNew(view, [...commits, ...(base ? [base] : [])], async (fresh, known) => {
    await copyObjects(checkout.user, view, fresh, known);
    await showStaged(checkout, join(gitDir, "index"));
  });
  return { path: join(`${record.repository.gitDir}`, "objects"), source: view };
}

/** Our own git does not write an object that the repository has, so an index that it has filled may name one. */
export async function showStaged(checkout: Checkout, index: string): Promise<void> {
  const view = ownView(checkout);
  mkdirSync(join(view, "pack"), { recursive: true });
  const entries = await checkout
    .workTree(checkout.folder, index)
    .fields(["ls-files", "-z", "--stage"], { allow: "any" });
  const blobs = entries.flatMap((entry) => /^1[02]0\d{3} (\w+)/.exec(entry)?.[1] ?? []);
  const there = await presentIn(
    checkout.user.with({ env: { GIT_OBJECT_DIRECTORY: view, GIT_ALLOW_PROTOCOL: "none" } }),
    blobs,
    { allow: "any" },
  );
  await copyObjects(
    checkout.user,
    view,
    blobs.filter((id) => !there.has(id)),
    [],
  );
}

/**
 * The same for the pools, from which the submodules at `heads` borrow. A repository that the agent has made needs
 * nothing from there, since checkpoints hold its `.git` whole.
 */
export async function showSubmodules(checkout: Checkout, heads: readonly string[]): Promise<ObjectsView[]> {
  if (!heads[0]) return [];
  const pool = poolFor(checkout, heads[0]);
  const [git, view] = [untrustedGit(checkout.runtime, pool), join(viewsFolder(checkout), "submodules")];
  await whenNew(view, heads, async (fresh, known) => {
    const all = [...fresh];
    for (const head of all) {
      const entries = await git.fields(["ls-tree", "-r", "-z", head], { allow: "any" });
      all.push(...entries.flatMap((entry) => /^160000 commit (\w+)/.exec(entry)?.[1] ?? []));
    }
    await copyObjects(git, view, all, known);
  });
  return [{ path: join(pool, "objects"), source: view }];
}

/** Calls `copy` for the commits that the view has not been given before. */
async function whenNew(
  view: string,
  commits: readonly string[],
  copy: (fresh: string[], known: string[]) => Promise<void>,
) {
  mkdirSync(join(view, "pack"), { recursive: true });
  const list = `${view}.commits`;
  const known = readIfThere(list)?.split("\n").filter(Boolean) ?? [];
  const fresh = [...new Set(commits)].filter((commit) => !known.includes(commit));
  if (fresh.length === 0) return;
  await copy(fresh, known);
  writeFileSync(list, lineSeparated([...known, ...fresh]));
}

/** Only what `from` has is copied: the agent's `git gc` deletes its own copy of whatever it can borrow. */
async function copyObjects(from: Git, view: string, ids: readonly string[], known: readonly string[]): Promise<void> {
  if (ids.length === 0) return;
  // In a partial clone, asking about an object would otherwise fetch it.
  const git = from.with({ env: { GIT_ALLOW_PROTOCOL: "none" } });
  const present = await presentIn(git, [...ids, ...known], { allow: "any" });
  const [wanted, had] = [ids.filter((id) => present.has(id)), known.filter((id) => present.has(id))];
  if (wanted.length === 0) return;
  const pack = ["pack-objects", "--revs", "--missing=allow-promisor", "--stdout", "--quiet"];
  const packer = git.spawn(pack, { input: lineSeparated([...wanted, "--not", ...had]) });
  const receiver = git
    .with({ env: { GIT_OBJECT_DIRECTORY: view } })
    .run(["index-pack", "--stdin"], { input: packer.stdout });
  await Promise.all([exitOf(packer, pack), receiver.finally(() => packer.stdout.resume())]);
}

/** A checkout that was made before it became strict has copies of all the repository's refs, other sessions' among them. */
async function dropOthersRefs(checkout: Checkout): Promise<void> {
  const { gitDir, record, refs } = checkout;
  const kept = [record.baseBranch, record.branch].map((branch) => `refs/heads/${branch}`);
  const packed = refsListedIn(join(gitDir, "packed-refs"));
  const others = [...copiedRefs(checkout)].filter(
    ([ref, id]) => !kept.includes(ref) && packed.get(ref) === id && !existsSync(join(gitDir, ref)),
  );
  if (others.length > 0)
    await refs.run(["update-ref", "--stdin"], { input: lineSeparated(others.map(([ref]) => `delete ${ref}`)) });
}
