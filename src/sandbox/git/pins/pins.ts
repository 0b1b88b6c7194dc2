import { OffshootError } from "../../../core/errors.ts";
import { type CheckoutState, commitsOf } from "../../../core/files.ts";
import { firstLine } from "../../../core/text/text.ts";
import { namesIn } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";
import { exitOf, type Git, lineSeparated } from "../git.ts";
import { commitOf, workTreeOn } from "../repository.ts";
import { pinPrefix } from "../sharing/mirror.ts";
import { shareCommit } from "../sharing/share.ts";
import { copyLfsObjects } from "./lfs.ts";

/** Copies the objects of `commit` that `from` does not merely borrow. `known` are commits that `to` has. */
export async function copyCommit(from: Git, to: Git, commit: string, known: readonly string[]): Promise<void> {
  // Unlike a fetch, this reads no refs and needs no protocol, so it works the same in shallow and partial clones.
  await sendPack(from, ["--revs"], lineSeparated([commit, "--not", ...known]), to, ["index-pack", "--stdin"]);
}

async function sendPack(from: Git, options: string[], input: string | Buffer, to: Git, receive: string[]) {
  const pack = ["pack-objects", ...options, "--local", "--stdout", "--quiet"];
  const packer = from.spawn(pack, { input });
  const receiver = to.run(receive, { input: packer.stdout }).finally(() => packer.stdout.resume());
  await Promise.all([exitOf(packer, pack), receiver]);
}

/** Keeps a commit in the user's repository, safe from `git gc`, under a ref of ours. `known` were pinned before. */
export async function pin(checkout: Checkout, commit: string, known: readonly string[]): Promise<void> {
  // A commit that is among `known` has just been read from that repository.
  if (!known.includes(commit)) await copyMissing(checkout, commit);
  await writePin(checkout, commit);
  if (checkout.runtime.store.isShared && checkout.record.repository.gitDir) await shareCommit(checkout, commit, known);
}

/** Pins the commits that `state` names and `before` does not. */
export async function pinNewCommits(checkout: Checkout, before: CheckoutState, state: CheckoutState): Promise<void> {
  const known = commitsOf(before);
  for (const commit of new Set(commitsOf(state))) if (!known.includes(commit)) await pin(checkout, commit, known);
}

/** Copies all that `commit` needs and no ref of the user's leads to. */
async function copyMissing(checkout: Checkout, commit: string): Promise<void> {
  // Earlier pins are not trusted: after a new clone, a ref to half a history would break the user's `git gc`.
  const lacking = await missingObjects(checkout, commit, "--missing=allow-promisor");
  await copyLfsObjects(checkout);
  const hasFetched = namesIn(checkout.gitDir, "objects/pack").some((name) => name.endsWith(".promisor"));
  const own = hasFetched ? await missingObjects(checkout, commit, "--exclude-promisor-objects") : lacking;
  const isOwn = new Set(own);
  const send = async (objects: readonly string[], receive: string[]) => {
    const input = Buffer.from(lineSeparated(objects), "latin1");
    if (objects.length > 0) await sendPack(checkout.objects, [], input, withFsync(checkout), receive);
  };
  // In a partial clone, what the agent has fetched may lack blobs. Git allows that only in a pack that says so.
  const fetched = lacking.filter((line) => !isOwn.has(line));
  await send(fetched, ["index-pack", "--stdin", "--promisor"]);
  await send(own, ["unpack-objects", "-q"]);
}

/** Lists ids, each with its path if it has one. `promised` is the option for objects that a remote has promised. */
async function missingObjects(checkout: Checkout, commit: string, promised: string): Promise<string[]> {
  const list = ["rev-list", "--objects", promised, commit, "--ignore-missing", "--not", "--all", "--"];
  const { code, stdout, stderr } = await checkout.objects.run(list, { allow: [128] });
  if (code !== 0) throw lostHistory(checkout, stderr);
  return stdout.toString("latin1").split("\n").filter(Boolean);
}

/** The error for a session that builds on commits which its repository no longer has. */
export function lostHistory({ record, folder }: Checkout, detail: string): OffshootError {
  return new OffshootError(
    "git_failed",
    `${record.repository.path} lacks commits that the session builds on, as it would if it had been cloned again: ${firstLine(detail)}`,
    `Fetch them into it from wherever they still are. Failing that, copy your files out of ${folder}.`,
  );
}

const withFsync = ({ user }: Checkout) =>
  user.with({ config: ["core.fsync=objects,reference", "core.fsyncMethod=batch"] });

export async function writePin(checkout: Checkout, commit: string): Promise<void> {
  const ref = pinPrefix(checkout.record.repository) + commit;
  // Sessions that start together pin the same commit, and git gives up on a locked ref after 100 ms.
  await withFsync(checkout)
    .with({ config: ["core.filesRefLockTimeout=10000"] })
    .run(["update-ref", ref, commit]);
}

export type BranchRefusal = "checked_out" | "moved";

/** Moves a session's branch in the user's repository from `published` to `to`, or deletes it if that is null. */
export async function moveBranch(
  checkout: Checkout,
  { branch, published }: { branch: string; published: string | null },
  to: string | null,
): Promise<BranchRefusal | undefined> {
  const { user } = checkout;
  const ref = `refs/heads/${branch}`;
  const now = (await commitOf(user, ref)) ?? null;
  if (now === to) return undefined;
  if (now && now !== published) return "moved";
  if (now && (await workTreeOn(checkout, branch))) return "checked_out";
  await user.run(["update-ref", "-m", "offshoot", ...(to ? [ref, to] : ["-d", ref]), now ?? ""]);
  return undefined;
}
