// The agent's stash, branches and unfinished operations can build on commits that only the user's repository has, such
// as those of a branch that the user later deletes. Those commits are pinned too.
import { join } from "node:path";
import { leavesAt, readIfThere, readStart } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";
import { newestOf, readGraph } from "../graph.ts";
import { presentIn } from "../objects.ts";
import { pin } from "./pins.ts";

/** The files that name commits, besides the refs. The stash's log lists every stash entry. */
const namingCommits = [
  "logs/refs/stash",
  "CHERRY_PICK_HEAD",
  "REVERT_HEAD",
  ...["rebase-merge", "rebase-apply"].flatMap((folder) => [`${folder}/orig-head`, `${folder}/onto`]),
];

/** Bounds the walk, since a fetch can give the agent a long history of its own. */
const maxCommits = 2000;

/** Pins the newest borrowed commits that `pinned` do not contain, and returns them after the `earlier` ones. */
export async function pinBorrowed(checkout: Checkout, pinned: readonly string[], earlier: readonly string[] = []) {
  const { gitDir, objects, user } = checkout;
  const texts = [
    ...leavesAt(gitDir, "refs").map((ref) => readStart(gitDir, ref, 64)),
    ...namingCommits.flatMap((path) => (readStart(gitDir, path, 1) && readIfThere(join(gitDir, path))) || []),
  ];
  const named = texts.flatMap((text) =>
    Array.from(text.matchAll(/^(?:\w{40,64} )?([0-9a-f]{40,64})\b/gm), ([, id]) => `${id}`),
  );
  // A ref that git has since packed is not seen here, so the earlier pins are always kept.
  const tips = new Set(named.filter((id) => !pinned.includes(id) && !earlier.includes(id)));
  if (tips.size === 0) return earlier;

  const flags = [`--max-count=${maxCommits}`];
  const graph = await readGraph(objects, tips, [...pinned, ...earlier], { flags, allow: "any" });
  if (graph.size === 0) return earlier;
  const offline = user.with({ env: { GIT_ALLOW_PROTOCOL: "none" } });
  // The agent's own commits are not copied to the user's repository, since the checkpoint holds them.
  const newest = newestOf(graph, [...(await presentIn(offline, graph.keys(), { allow: "any" }))]);
  for (const commit of newest) await pin(checkout, commit, [commit, ...pinned]);
  return [...earlier, ...newest];
}
