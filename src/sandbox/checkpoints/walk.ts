import { systemCode } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, childOf, isWithin, nameOf, parentOf } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import { isMissing, namesIn, Pace, statOf } from "../system/disk.ts";
import type { Stat } from "../system/stat.ts";
import type { Files } from "./checkpoint.ts";
import { type IgnoreRules, nestedRulesOf, rulesOf } from "./ignore-rules.ts";

export interface Listing {
  /** Everything that is not ignored. */
  readonly found: Map<BytePath, Stat>;
  /** The outermost ignored paths. */
  readonly ignored: Set<BytePath>;
  /** Those of them that are ignored only because they were spared. */
  readonly spared: BytePath[];
  /** Each `.git` below the root. */
  readonly nested: BytePath[];
  /** Path to error code. */
  readonly unreadable: Map<BytePath, string>;
}

export interface WalkOptions {
  /** Look only at these paths, what is in them, and the folders that lead to them. */
  readonly only?: readonly BytePath[];
  /** Told of each path that git does not track. It can throw to end the walk. */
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
  const listing: Listing = { found: new Map(), ignored: new Set(), spared: [], nested: [], unreadable: new Map() };
  const only = options.only && new Set(options.only);
  const trail = trailTo(options.only ?? []);
  const kept = new Set(before.state.private?.map(([path]) => path));
  // The user's secrets must not turn into work because an agent wrote a new `.gitignore`.
  const spared = new Set([...(before.state.spared ?? []), ...checkout.included([...kept])]);
  const pace = new Pace();

  /** Git is asked only about paths that it does not track; after one file's change, only about new ones. */
  const isSure = ({ path, rules }: Candidate) =>
    rules.tracked.has(path) || (only && !kept.has(path) && (before.tree.get(path)?.kind ?? "ignored") !== "ignored");

  async function enter(folder: BytePath, outer: IgnoreRules): Promise<Candidate[]> {
    const whole = !only || isWithin(only, folder);
    const names = whole ? namesIn(root, folder) : [...(trail.get(folder) ?? [])];
    const holds = (name: string) => folder !== "" && (whole ? names.includes(name) : statOf(root, `${folder}/${name}`));
    // A virtual environment holds its own path, so a copy would run the original. It counts as ignored.
    if (holds("pyvenv.cfg") && !outer.tracked.has(folder)) {
      listing.found.delete(folder);
      listing.ignored.add(folder);
      return [];
    }
    const isNested = holds(".git");
    if (isNested && whole) listing.nested.push(`${folder}/.git`);
    const rules = (isNested && (await nestedRulesOf(checkout, root, folder))) || outer;
    const there = whole ? names : names.filter((name) => statOf(root, childOf(folder, name)));
    return there.filter((name) => name !== ".git").map((name) => ({ path: childOf(folder, name), rules }));
  }

  /** Takes in the candidates and all that is sure below them. Returns what git must be asked about. */
  async function take(stack: Candidate[]): Promise<Candidate[]> {
    const unsure: Candidate[] = [];
    for (let next = stack.pop(); next; next = stack.pop()) {
      const { path, rules } = next;
      if (pace.due) await pace.rest();
      try {
        const stat = statOf(root, path);
        if (!stat) continue;
        listing.found.set(path, stat);
        if (stat.isDirectory())
          for (const child of await enter(path, rules)) (isSure(child) ? stack : unsure).push(child);
        if (options.onUntracked && !rules.tracked.has(path)) options.onUntracked(stat);
      } catch (error) {
        const code = systemCode(error);
        if (isMissing(error)) listing.found.delete(path);
        else if (code?.startsWith("E")) listing.unreadable.set(path, code);
        else throw error;
      }
    }
    return unsure;
  }

  async function notIgnored(candidates: Candidate[]): Promise<Candidate[]> {
    const byRules = new Map<IgnoreRules, BytePath[]>();
    for (const { path, rules } of candidates) byRules.get(rules)?.push(path) ?? byRules.set(rules, [path]);
    for (const [rules, paths] of byRules) for (const path of await rules.match(paths)) listing.ignored.add(path);
    const isSpared = ({ path }: Candidate) => !listing.ignored.has(path) && isWithin(spared, path);
    for (const { path } of spared.size > 0 ? candidates.filter(isSpared) : []) {
      listing.ignored.add(path);
      listing.spared.push(path);
    }
    return candidates.filter(({ path }) => !listing.ignored.has(path));
  }

  const top = await enter("", await rulesOf(checkout, root));
  let unsure = [...top.filter((candidate) => !isSure(candidate)), ...(await take(top.filter(isSure)))];
  while (unsure.length > 0) unsure = await take(await notIgnored(unsure));
  return listing;
}

/** For each folder on the way to `paths`, the names in it that lead on. */
function trailTo(paths: readonly BytePath[]): Map<BytePath, Set<string>> {
  const trail = new Map<BytePath, Set<string>>();
  for (const step of paths.flatMap((path) => [...ancestorsOf(path), path])) {
    trail.set(parentOf(step), (trail.get(parentOf(step)) ?? new Set<string>()).add(nameOf(step)));
  }
  return trail;
}
