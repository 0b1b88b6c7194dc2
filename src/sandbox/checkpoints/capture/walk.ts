import { Yielder } from "../../../core/async/event-loop.ts";
import { systemCode } from "../../../core/errors.ts";
import { ancestorsOf, type BytePath, childOf, isWithin, nameOf, parentOf } from "../../../core/files.ts";
import { groupBy } from "../../../core/groups.ts";
import { isMissing } from "../../../core/paths.ts";
import type { Checkout } from "../../git/checkout.ts";
import { cacheTag, classMarkers, classOf, databaseOf, isSample, looksSecret } from "../../local/classes.ts";
import { otherWorktree } from "../../local/reasons.ts";
import { namesIn, statOf } from "../../system/disk.ts";
import type { Stat } from "../../system/stat.ts";
import type { Files } from "../checkpoint.ts";
import type { GitIndex } from "../git/git-index.ts";
import { type IgnoreRules, nestedRulesOf, rulesOf } from "./ignore-rules.ts";

export interface Listing {
  /** Everything that is not ignored. */
  readonly found: Map<BytePath, Stat>;
  /** The outermost ignored paths. */
  readonly ignored: Set<BytePath>;
  /** The `ignored` paths that no rule covers. */
  readonly keptLocal: BytePath[];
  /** Each `.git` below the root. */
  readonly nested: BytePath[];
  /** Maps each path to the reason. */
  readonly skipped: Map<BytePath, string>;
  readonly index: GitIndex;
}

export interface WalkOptions {
  /** Limits the walk to these paths, their contents, and the folders above them. */
  readonly only?: readonly BytePath[];
  /** Is called for each path that git does not track, and can throw to end the walk. */
  readonly onUntracked?: (stat: Stat) => void;
}

interface Candidate {
  readonly path: BytePath;
  readonly rules: IgnoreRules;
}

/** Lists a checkout's folder without reading any file. It never follows a link, or enters an ignored folder. */
export async function walk(
  checkout: Checkout,
  root: string,
  before: Files,
  options: WalkOptions = {},
): Promise<Listing> {
  const index = await rulesOf(checkout, root);
  const listing: Listing = {
    found: new Map(),
    ignored: new Set(),
    keptLocal: [],
    nested: [],
    skipped: new Map(),
    index,
  };
  const only = options.only && new Set(options.only);
  const trail = trailTo(options.only ?? []);
  const keptLocal = new Set(keptLocalIn(checkout, before));
  const yielder = new Yielder();

  /** Git is asked only about paths that it does not track; after one file's change, only about new ones. */
  const isSure = ({ path, rules }: Candidate) =>
    rules.tracked.has(path) || (only && !["ignored", "local", undefined].includes(before.tree.get(path)?.kind));

  async function enter(folder: BytePath, outer: IgnoreRules, stat?: Stat): Promise<Candidate[]> {
    const whole = !only || isWithin(only, folder);
    const names = whole ? namesIn(root, folder) : [...(trail.get(folder) ?? [])];
    const classifyingNames = !stat
      ? []
      : whole
        ? names
        : classMarkers.filter((name) => statOf(root, `${folder}/${name}`));
    const git = outer.tracked.has(folder) ? "tracked" : "untracked";
    const pathClass =
      stat && classOf({ root, path: folder, stat, git, names: classifyingNames }, { fileBytes: Infinity });
    if (pathClass && pathClass.name !== "work") {
      listing.found.delete(folder);
      if (pathClass.name === "skipped") listing.skipped.set(folder, pathClass.reason);
      else {
        listing.ignored.add(folder);
        listing.keptLocal.push(folder);
      }
      return [];
    }
    const isNested = classifyingNames.includes(".git");
    if (isNested && whole) listing.nested.push(`${folder}/.git`);
    const rules = (isNested && (await nestedRulesOf(checkout, root, folder))) || outer;
    const there = whole ? names : names.filter((name) => statOf(root, childOf(folder, name)));
    return there.filter((name) => name !== ".git").map((name) => ({ path: childOf(folder, name), rules }));
  }

  /** Lists the candidates and all below them that is surely not ignored. Returns what git must be asked about. */
  async function addAll(stack: Candidate[]): Promise<Candidate[]> {
    const unsure: Candidate[] = [];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const { path, rules } = next;
      if (yielder.isDue) await yielder.yield();
      try {
        const stat = statOf(root, path);
        if (!stat) continue;
        listing.found.set(path, stat);
        if (stat.isDirectory())
          for (const child of await enter(path, rules, stat)) (isSure(child) ? stack : unsure).push(child);
        if (options.onUntracked && !rules.tracked.has(path)) options.onUntracked(stat);
      } catch (error) {
        const code = systemCode(error);
        if (isMissing(error)) listing.found.delete(path);
        else if (code?.startsWith("E")) listing.skipped.set(path, `unreadable (${code})`);
        else throw error;
      }
    }
    return unsure;
  }

  /** The log of an ignored database belongs with it, whether or not a rule covers that too. */
  function isLogOfIgnored(path: BytePath): boolean {
    const database = databaseOf(path);
    if (!database || !listing.ignored.has(database)) return false;
    return ![database, path].some((each) => statOf(root, each)?.isDirectory());
  }

  async function notIgnored(candidates: Candidate[]): Promise<Candidate[]> {
    for (const [rules, group] of groupBy(candidates, ({ rules }) => rules))
      for (const path of await rules.match(group.map(({ path }) => path))) listing.ignored.add(path);
    const isKept = (path: BytePath) => isWithin(keptLocal, path) || isLogOfIgnored(path);
    for (const { path } of candidates.filter(({ path }) => !listing.ignored.has(path) && isKept(path))) {
      listing.ignored.add(path);
      listing.keptLocal.push(path);
    }
    return candidates.filter(({ path }) => !listing.ignored.has(path));
  }

  // Scaffolders run `git init`. Where the checkout has no `.git` of ours, theirs is kept as local files are.
  const canHaveOwnGit = !checkout.here && !checkout.record.repository.gitDir;
  if (canHaveOwnGit && !only && statOf(root, ".git")) listing.ignored.add(".git");
  const top = await enter("", index);
  let unsure = [...top.filter((candidate) => !isSure(candidate)), ...(await addAll(top.filter(isSure)))];
  while (unsure.length > 0) unsure = await addAll(await notIgnored(unsure));
  if (!only) ignoreWholeCaches(listing);
  return listing;
}

/** The paths that stay local whatever the ignore rules say, until git tracks them. */
function keptLocalIn(checkout: Checkout, { state, tree }: Files): BytePath[] {
  const { isShared } = checkout.runtime.store;
  const roots = checkout.record.includeRules || isShared ? [...tree.localRoots()] : [];
  // A new `.gitignore` must not turn the user's secrets into work, which goes to a shared database.
  const kept = roots.filter(
    ([path, { fromUser }]) =>
      checkout.isIncluded(path) || (isShared && (fromUser || (looksSecret(path) && !isSample(path)))),
  );
  return [...(state.keptLocal ?? []), ...kept.map(([path]) => path)];
}

/** The paths that are not work although no rule of the user's ignores them. */
export function leftOutOfWork(checkout: Checkout, files: Files): BytePath[] {
  const worktrees = files.state.skipped?.filter(({ reason }) => reason === otherWorktree) ?? [];
  return [...keptLocalIn(checkout, files), ...worktrees.map(({ path }) => path)];
}

/** Many caches ignore themselves, with a `.gitignore` inside. Git then ignores all that they hold, but not the folder. */
function ignoreWholeCaches({ found, ignored }: Listing): void {
  const tagged = new Set([...ignored].flatMap((path) => (nameOf(path) === cacheTag && parentOf(path)) || []));
  if (tagged.size === 0) return;
  for (const path of found.keys()) tagged.delete(parentOf(path));
  for (const path of ignored) if (tagged.has(parentOf(path))) ignored.delete(path);
  for (const folder of tagged) {
    found.delete(folder);
    ignored.add(folder);
  }
}

/** Maps each folder on the way to `paths` to the names in it that lead to them. */
function trailTo(paths: readonly BytePath[]): Map<BytePath, Set<string>> {
  const trail = new Map<BytePath, Set<string>>();
  for (const step of paths.flatMap((path) => [...ancestorsOf(path), path])) {
    trail.set(parentOf(step), (trail.get(parentOf(step)) ?? new Set<string>()).add(nameOf(step)));
  }
  return trail;
}
