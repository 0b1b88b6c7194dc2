import { readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import type { OutsideAccess } from "../../sandbox/readable.ts";
import { readIfSmall } from "../../sandbox/system/disk.ts";
import type { Listed } from "./list.ts";
import type { ResolvedPath } from "./paths.ts";

export const maxOutsidePaths = 100_000;
const maxRulesBytes = 1024 * 1024;

/**
 * The files and symlinks under a folder outside the sandbox, sorted, without what its `.gitignore` files name. Git is
 * not asked, since it would enter hidden folders, and a repository's config can name programs to run.
 */
export async function listOutside(top: ResolvedPath, outside: OutsideAccess, signal: AbortSignal): Promise<Listed[]> {
  const listed: Listed[] = [];
  const queue = [{ folder: top.real, above: [] as { folder: string; rules: Ignore }[] }];
  for (const { folder, above } of queue) {
    signal.throwIfAborted();
    if (listed.length + queue.length > maxOutsidePaths)
      throw new Error(`${top.name} holds over ${maxOutsidePaths.toLocaleString("en-US")} paths. Give a folder in it.`);
    const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
    const hasRules = entries.some((entry) => entry.name === ".gitignore" && entry.isFile());
    const own = () =>
      ignore({ ignorecase: false, allowRelativePaths: true }).add(
        readIfSmall(join(folder, ".gitignore"), maxRulesBytes),
      );
    const layers = hasRules ? [...above, { folder, rules: own() }] : above;
    for (const entry of entries) {
      const path = join(folder, entry.name);
      const verdicts = layers.map((each) =>
        each.rules.test(relative(each.folder, path) + (entry.isDirectory() ? "/" : "")),
      );
      const isIgnored = verdicts.findLast(({ ignored, unignored }) => ignored || unignored)?.ignored;
      if (entry.name === ".git" || isIgnored || outside.refusalAt(path)) continue;
      if (entry.isDirectory()) queue.push({ folder: path, above: layers });
      else listed.push({ name: join(top.name, relative(top.real, path)), path: Buffer.from(path) });
    }
  }
  return listed.sort((a, b) => (a.name < b.name ? -1 : 1));
}
