// Checks the commits that an export would carry. Commits cannot be masked, so a secret in one refuses the export.
import { type BytePath, childOf, toText } from "../../core/files.ts";
import type { Base } from "../../sandbox/checkpoints/tree.ts";
import type { Git } from "../../sandbox/git/git.ts";
import { lineSeparated } from "../../sandbox/git/git.ts";
import { readObjects } from "../../sandbox/git/objects.ts";
import { hashOf } from "../../store/files/blobs.ts";
import type { SecretGuard } from "../privacy/guard.ts";
import type { LeftOut } from "../privacy/left-out.ts";
import type { KeepUnpublished } from "../privacy/published.ts";
import type { Carried } from "./commits.ts";

export interface ContentRules {
  readonly guard: SecretGuard | undefined;
  readonly leftOut: LeftOut;
  readonly base: Base;
  readonly keepUnpublished: KeepUnpublished;
}

/** Gives the paths that the export leaves out, and that these commits would bring along all the same. */
export async function checkCommits({ git, objects, commits, root }: Carried, rules: ContentRules): Promise<BytePath[]> {
  const { guard, leftOut, base, keepUnpublished } = rules;
  if (commits.length === 0) return [];
  for await (const [commit, bytes] of readObjects(git, guard ? commits : [], (id) => id))
    await guard?.check(`the message of commit ${commit.slice(0, 12)}`, bytes);

  const brought = new Set<BytePath>();
  const written = await pathsWrittenBy(git, commits);
  const carried = [...written.keys()].filter((id) => objects.has(id));
  for await (const [id, bytes] of readObjects(git, carried, (id) => id)) {
    const hash = hashOf(bytes);
    for (const { commit, inner } of written.get(id) ?? []) {
      const path = childOf(root, inner);
      const what = `${toText(path)} in commit ${commit.slice(0, 12)}`;
      const withheld = leftOut.files.get(path);
      // Git's own form of a file that is encrypted, or that was edited out of its sight, is no secret.
      const reason = withheld?.blobs.has(hash) ? withheld.reason : leftOut.localReason(path) === "ignored" && "ignored";
      if (reason && base.objects.get(path) !== id) {
        brought.add(path);
        guard?.refuse(what, reason);
      }
      await guard?.check(what, Buffer.from(path, "latin1"));
      await guard?.check(what, bytes, { path, keepUnpublished });
    }
  }
  return [...brought];
}

/** For each blob, the paths at which the commits wrote it. */
async function pathsWrittenBy(git: Git, commits: readonly string[]) {
  const args = ["diff-tree", "--stdin", "-r", "-m", "--root", "-z", "--no-renames", "--diff-filter=d"];
  const fields = (await git.fields(args, { input: lineSeparated(commits) })).values();
  const written = new Map<string, { commit: string; inner: BytePath }[]>();
  let commit = "";
  for (const field of fields) {
    if (!field.startsWith(":")) {
      commit = field;
      continue;
    }
    const [id = "", inner = ""] = [field.split(" ")[3], fields.next().value];
    const places = written.get(id) ?? [];
    if (!places.some((place) => place.inner === inner)) written.set(id, [...places, { commit, inner }]);
  }
  return written;
}
