import { realpath } from "node:fs/promises";
import { join, relative } from "node:path";
import { toBytePath, toText } from "../../core/files.ts";
import { isInside } from "../../core/paths.ts";
import type { SandboxAccess } from "../../sandbox/access.ts";
import { credentialAt } from "../../sandbox/secrets/credentials.ts";

export interface Listed {
  /** The path relative to the sandbox's folder. */
  readonly name: string;
  /** The absolute path, as bytes, since a name need not be UTF-8. Only its last part can be a symlink. */
  readonly path: Buffer;
}

/**
 * The files and symlinks under `realFolder`, in nested repositories too, sorted. Ignored ones are left out, unless
 * there are no others: then the folder itself is ignored, and was named on purpose. Credentials are always left out.
 */
export async function listFiles(sandbox: SandboxAccess, realFolder: string): Promise<Listed[]> {
  const listings = sandbox.checkouts
    .toSorted((a, b) => (`${a.dir}/` < `${b.dir}/` ? -1 : 1))
    .map(async ({ dir, git }) => {
      const folder = join(sandbox.folder, dir);
      const within = realFolder === sandbox.folder ? folder : realFolder;
      if (!isInside(folder, within)) return [];
      const listed = await listCheckout({ ...sandbox, folder, git }, within);
      return dir ? listed.map(({ name, path }) => ({ name: `${dir}/${name}`, path })) : listed;
    });
  const listed = (await Promise.all(listings)).flat();
  const credentials = await sandbox.credentials();
  if (credentials.hidden.length === 0) return listed;
  return listed.filter(({ name }) => !credentialAt(credentials, join(sandbox.folder, name)));
}

/** `sandbox` is narrowed to one checkout, whose rules and index are its own. */
async function listCheckout(sandbox: SandboxAccess, realFolder: string): Promise<Listed[]> {
  const prefix = toBytePath(relative(sandbox.folder, realFolder)).replace(/.$/s, "$&/");
  const [unignored, tracked] = await Promise.all([walk(sandbox, "", prefix, true), trackedThoughIgnored(sandbox)]);
  const names =
    unignored.length === 0 && prefix
      ? await walk(sandbox, prefix, prefix, false)
      : [...new Set([...unignored, ...tracked.filter((name) => name.startsWith(prefix))])];
  const root = toBytePath(`${sandbox.folder}/`);
  return names.sort().map((name) => ({ name: toText(name), path: Buffer.from(root + name, "latin1") }));
}

/**
 * Lists the work tree at `root` with an empty index, so that git reports just what is on disk and enters no symlink.
 * It stops at each nested repository, which is then listed by its own rules. `root` and `prefix` are empty or end in a slash.
 */
async function walk(sandbox: SandboxAccess, root: string, prefix: string, useRules: boolean): Promise<string[]> {
  const cwd = join(sandbox.folder, toText(root));
  const git = sandbox.git.with({
    cwd,
    env: { GIT_WORK_TREE: cwd, GIT_INDEX_FILE: join(sandbox.outputFolder, "none") },
  });
  // Only the first step narrows the walk, because git would not look for a path inside a nested repository.
  const step = toText(prefix.slice(root.length).split("/")[0] ?? "");
  const options = [...(useRules ? ["--exclude-standard"] : []), ...(step ? ["--", `:(literal)${step}`] : [])];
  const names: string[] = [];
  for (const entry of await git.fields(["ls-files", "-z", "--others", ...options])) {
    const name = root + entry;
    if (!name.endsWith("/")) {
      if (name.startsWith(prefix)) names.push(name);
    } else if ((name.startsWith(prefix) || prefix.startsWith(name)) && toBytePath(toText(name)) === name) {
      for (const nested of await walk(sandbox, name, prefix, useRules)) names.push(nested);
    }
  }
  return names;
}

async function trackedThoughIgnored({ git, folder }: SandboxAccess): Promise<string[]> {
  const names = await git.fields(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"]);
  // The index may name a file that is gone, or whose folder has become a symlink.
  const paths = names.map((name) => join(folder, toText(name)));
  const reals = await Promise.all(paths.map((path) => realpath(path).catch(() => undefined)));
  return names.filter((_name, index) => reals[index] === paths[index]);
}
