import { join } from "node:path";
import { type BytePath, type CheckoutState, type Node, parentOf, type Skipped, toText } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { isContained, realGitDirAt } from "../../git/nested/contained.ts";
import { readNested } from "../../git/nested/repositories.ts";
import { databaseSkipped, withCompanions } from "../../local/classes.ts";
import { type LocalListing, listLocal, pastLimit } from "../../local/listing.ts";
import type { LocalObjects } from "../../local/objects.ts";
import { unreadableRepository } from "../../local/reasons.ts";
import { scanLocal } from "../../local/scan.ts";
import { areaOf } from "../areas.ts";
import type { Files } from "../checkpoint.ts";

export interface Scanned {
  readonly nodes: ReadonlyMap<BytePath, Node>;
  readonly skipped: readonly Skipped[];
}

/** Without `objects`, local files are only marked as ignored. */
interface ScanTarget {
  readonly checkout: Checkout;
  readonly root: string;
  readonly objects: LocalObjects | undefined;
}

const ignoredNode: Node = { kind: "ignored" };

/** Smaller changes are not counted, so that the state does not list every small file that was ever written. */
const minCountedBytes = 64 * 1024;

/** Lists what was ignored last time, on other threads, while this one walks the work files, if that pays. */
export async function listAhead(checkout: Checkout, root: string, { tree, state }: Files) {
  if (![...tree.localRoots().values()].some(({ place }) => place === "home")) return undefined;
  const paths = tree.ignored();
  for (const { path, limit } of state.skipped ?? []) if (limit) paths.delete(path);
  // If this listing fails, the scan's own fails too, and reports why.
  return areaOf(checkout, root)
    .then((area) => listLocal(area, [...paths]))
    .catch(() => undefined);
}

export async function scanIgnored(
  { checkout, root, objects }: ScanTarget,
  before: Files,
  ignored: ReadonlySet<BytePath>,
  { only, early }: { only?: readonly BytePath[]; early?: LocalListing } = {},
): Promise<Scanned & Pick<CheckoutState, "growth">> {
  const nodes = new Map(Array.from(ignored, (path): [BytePath, Node] => [path, ignoredNode]));
  if (!objects || (only && ignored.size === 0)) return { nodes, skipped: [], growth: before.state.growth };
  const area = await areaOf(checkout, root);
  const { limits } = area.settings;
  const pastLimits = (before.state.skipped ?? []).filter(
    ({ path, limit, unwritten }) => limit && limits[limit[0]] === limit[1] && ignored.has(path) && !unwritten,
  );
  const known = withWholeDatabases(pastLimits, ignored);
  const paths = [...ignored].filter((path) => !known.has(path));
  const previous = before.tree.localRoots();
  const isIncluded = (path: BytePath) => checkout.isIncluded(path);
  const scan = await scanLocal(area, objects, paths, { previous, only, early, fromUser: checkout.here, isIncluded });
  if (!only) area.cache.caches = scan.caches;

  const growth = new Map(before.state.growth);
  for (const [path, bytes] of before.state.partial ? [] : scan.addedBytes)
    if (bytes >= minCountedBytes) growth.set(path, (growth.get(path) ?? 0) + bytes);
  const counted = [...growth].filter(([path]) => scan.roots.has(path)).sort(([, a], [, b]) => b - a);
  const [largest] = counted[0] ?? [];
  if (largest && [...growth.values()].reduce((sum, bytes) => sum + bytes, 0) > limits.historyBytes) {
    pastLimits.push(pastLimit(largest, "historyBytes", limits));
    growth.delete(largest);
  }

  const dropped = withWholeDatabases([...pastLimits, ...scan.skipped.filter(({ limit }) => limit)], ignored);
  for (const [path, node] of scan.roots) if (!dropped.has(path)) nodes.set(path, node);
  const skipped = [...dropped.values(), ...scan.skipped.filter(({ path }) => !dropped.has(path))];
  return { nodes, skipped, growth: growth.size > 0 ? [...growth] : undefined };
}

/** A database and its companions are roots of their own, but pass a limit together. */
function withWholeDatabases(pastLimits: readonly Skipped[], roots: ReadonlySet<BytePath>): Map<BytePath, Skipped> {
  const all = new Map(pastLimits.map((skipped) => [skipped.path, skipped]));
  for (const path of pastLimits.flatMap((skipped) => withCompanions(skipped.path)))
    if (roots.has(path) && !all.has(path)) all.set(path, { path, reason: databaseSkipped, local: true });
  return all;
}

/** `paths` name each nested `.git`. In the user's own folder their git is theirs, so only HEAD is recorded. */
export async function scanNested(target: ScanTarget, before: Files, paths: readonly BytePath[]): Promise<Scanned> {
  const { checkout, root, objects } = target;
  const nodes = new Map<BytePath, Node>();
  const previous = before.tree.nestedGits();
  const scan =
    objects && !checkout.here && paths.length > 0
      ? await scanLocal(await areaOf(checkout, root, "nested git"), objects, paths, { previous })
      : undefined;
  const skipped = [...(scan?.skipped ?? [])];
  for (const path of paths) {
    const folder = join(root, toText(parentOf(path)));
    const node =
      isContained(checkout, realGitDirAt(folder), root) && (await readNested(checkout, folder, before.tree.get(path)));
    if (node) nodes.set(path, { ...node, git: scan?.roots.get(path) });
    else skipped.push({ path, reason: unreadableRepository });
  }
  return { nodes, skipped };
}
