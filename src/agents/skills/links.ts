import { type BytePath, childOf, parentOf } from "../../core/files.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import { contentsOf, type PlacedLeaf } from "../../sandbox/checkpoints/contents.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";

const maxHops = 16;

/**
 * Where each path leads once the links along it are followed, in a checkpoint. Undefined for one that leaves the
 * checkout or goes round in circles. Links are read together, one batch for each level of them.
 */
export async function realPaths(checkout: Checkout, files: Files, paths: readonly BytePath[]) {
  const targets = new Map<BytePath, BytePath>();
  for (;;) {
    const unread = new Map<PlacedLeaf[0], PlacedLeaf[1]>();
    const follow = (path: BytePath): BytePath | undefined => {
      const steps = path.split("/");
      let [real, hops] = ["", 0];
      for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
        if (step === "" || step === ".") continue;
        if (step === ".." && !real) return undefined;
        const next = step === ".." ? parentOf(real) : childOf(real, step);
        const node = files.tree.get(next);
        if (node?.kind !== "link") {
          real = next;
          continue;
        }
        const target = targets.get(next);
        if (target === undefined) unread.set(next, node);
        if (!target || target.startsWith("/") || ++hops > maxHops) return undefined;
        steps.unshift(...target.split("/"));
      }
      return real;
    };
    const reached = paths.map(follow);
    if (unread.size === 0) return reached;
    for (const path of unread.keys()) targets.set(path, ""); // A link with no stored content leads nowhere.
    for await (const [path, , bytes] of contentsOf(checkout, files, [...unread]))
      targets.set(path, bytes.toString("latin1"));
  }
}
