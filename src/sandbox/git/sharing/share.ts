// Makes each pinned commit available to other machines. The remote has most of the history, and a bundle has the rest.
import { readFileSync, statSync } from "node:fs";
import { isAbsolute, join, resolve } from "node:path";
import { formatBytes } from "../../../core/text/text.ts";
import { packBlob, putBlobs } from "../../../store/files/blobs.ts";
import { insertSharedCommit, keepShared, setRemote } from "../../../store/files/shared-commits.ts";
import type { Checkout } from "../checkout.ts";
import { markOnThisMachine, pinPrefix } from "./mirror.ts";

const maxBundleBytes = 50 * 1024 * 1024;

/** How many of a commit's newest pinned ancestors its bundle may build on. */
const maxAncestors = 50;

/** `commit` must be pinned already. `known` are the commits of the previous checkpoint. */
export async function shareCommit(checkout: Checkout, commit: string, known: readonly string[]): Promise<void> {
  const { runtime, user, record, isMirrored } = checkout;
  const { store } = runtime;
  const { id } = record.repository;
  if (!isMirrored) markOnThisMachine(runtime, record.repository);
  // The user's repository may lack what a mirror has fetched, so a bundle from a mirror relies on no remote.
  const remote = isMirrored ? undefined : await recordRemote(checkout);
  if ((await keepShared(store.db, id, [commit])).length > 0) return;

  const onRemote = remote ? [`--remotes=${remote}`] : [];
  const lacking = (...had: string[]) => [pinPrefix(record.repository) + commit, "--not", ...had, ...onRemote];
  const hasAny = async (range: string[]) => (await user.text(["rev-list", "--max-count=1", ...range, "--"])) !== "";
  const needs = (await hasAny(lacking())) ? await sharedBefore(checkout, commit, known) : [];
  const blob = (await hasAny(lacking(...needs))) ? await bundleOf(checkout, lacking(...needs)) : undefined;
  const name = isMirrored ? null : record.baseBranch;
  const tip = name && (await user.maybe(["merge-base", commit, `refs/heads/${name}`]));
  const branch = name && tip ? { name, tip } : null;
  await store.transaction(async (tx) => {
    if (blob) await putBlobs(tx, [blob]);
    await insertSharedCommit(tx, id, { commit, needs, bundle: blob?.hash ?? null, branch });
  });
}

async function sharedBefore({ runtime, user, record }: Checkout, commit: string, known: readonly string[]) {
  const list = ["for-each-ref", "--format=%(objectname)", "--sort=-committerdate", `--count=${maxAncestors}`];
  const ancestors =
    (await user.maybe([...list, `--merged=${commit}`, pinPrefix(record.repository)]))?.split("\n") ?? [];
  const candidates = [...new Set([...known, ...ancestors])].filter((each) => each !== commit);
  const shared = await keepShared(runtime.store.db, record.repository.id, candidates);
  return shared.length > 1 ? (await user.text(["merge-base", "--independent", ...shared])).split("\n") : shared;
}

async function bundleOf(checkout: Checkout, range: readonly string[]) {
  using scratch = checkout.scratch();
  const file = join(scratch.path, "bundle");
  await checkout.user.run(["bundle", "create", "--quiet", file, ...range]);
  if (statSync(file).size <= maxBundleBytes) return packBlob(readFileSync(file));
  checkout.runtime.caller.notify(
    `The commits that the remote lacks come to over ${formatBytes(maxBundleBytes)}, so they are not stored. ` +
      "Until they are pushed, only machines that have this repository can work on the session.",
  );
  return undefined;
}

/** Stores the remote's URL, and returns its name. */
async function recordRemote({ runtime, user, record }: Checkout): Promise<string | undefined> {
  const names = (await user.maybe(["remote"]))?.split("\n") ?? [];
  const name = names.includes("origin") ? "origin" : names[0];
  const url = name && (await user.maybe(["config", "--get", `remote.${name}.url`]));
  if (!name || !url) return undefined;
  await setRemote(runtime.store.db, record.repository.id, portableUrl(url, record.repository.path));
  return name;
}

/** Removes any password or token, since each machine has its own, and resolves a relative path. */
export function portableUrl(url: string, repositoryPath: string): string {
  if (/^https?:\/\//i.test(url)) return url.replace(/^([^/]*\/\/)[^/]*@/, "$1");
  if (url.includes("://")) return url.replace(/^([^/]*\/\/[^/:@]*):[^/]*@/, "$1@");
  return isAbsolute(url) || /^[^/]*:/.test(url) ? url : resolve(repositoryPath, url);
}
