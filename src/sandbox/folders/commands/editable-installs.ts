// Finds Python's editable installs by reading their files. Asking an interpreter would cost a process for each command,
// and would cover only the one that is first on PATH.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { LRUCache } from "lru-cache";
import type { Environment } from "../../../core/environment.ts";
import { searchPath } from "../../../exec/search-path.ts";
import { realPathOf } from "../../system/disk.ts";

export interface EditableInstall {
  /** The real path of the environment that it is installed in. */
  readonly prefix: string;
  /** The folder that it imports from, as an entry of `PYTHONPATH` would name it. */
  readonly importRoot: string;
}

/** The editable installs in the Python environments that a command in one of `projects` is likely to use. */
export function editableInstalls(env: Environment, projects: readonly string[]): EditableInstall[] {
  const prefixes = likelyPrefixes(env, projects).filter((prefix) => isAbsolute(prefix));
  return [...new Set(prefixes)].flatMap((prefix) =>
    siteFoldersIn(join(prefix, "lib"))
      .flatMap(importRootsIn)
      .map((importRoot) => ({ prefix: realPathOf(prefix), importRoot })),
  );
}

/** The active environments come first. The others are those that `poetry run`, `conda run` and the like pick. */
function likelyPrefixes(env: Environment, projects: readonly string[]): string[] {
  const home = env.HOME || homedir();
  const collections = [
    env.POETRY_VIRTUALENVS_PATH || join(env.XDG_CACHE_HOME || join(home, ".cache"), "pypoetry/virtualenvs"),
    join(home, "Library/Caches/pypoetry/virtualenvs"),
    env.WORKON_HOME || join(env.XDG_DATA_HOME || join(home, ".local/share"), "virtualenvs"),
    join(env.PYENV_ROOT || join(home, ".pyenv"), "versions"),
  ];
  return [
    ...[env.VIRTUAL_ENV, env.CONDA_PREFIX, env.UV_PROJECT_ENVIRONMENT].flatMap((prefix) => prefix ?? []),
    ...searchPath(env).map((folder) => dirname(folder)),
    ...projects.flatMap((project) => [join(project, ".venv"), join(project, "venv")]),
    env.PYTHONUSERBASE || join(home, ".local"),
    ...collections.flatMap(environmentsIn),
    ...condaEnvironments(join(home, ".conda/environments.txt")),
  ];
}

/** Caches what is read from a path until it changes, since every command needs it. An unreadable path gives nothing. */
function cachedUntilChanged(read: (path: string) => string[]): (path: string) => string[] {
  const known = new LRUCache<string, { changedAt: number; found: string[] }>({ max: 1000 });
  return (path) => {
    try {
      const changedAt = statSync(path, { throwIfNoEntry: false })?.ctimeMs;
      if (changedAt === undefined) return [];
      const last = known.get(path);
      const found = last?.changedAt === changedAt ? last.found : read(path);
      known.set(path, { changedAt, found });
      return found;
    } catch {
      return [];
    }
  };
}

const environmentsIn = cachedUntilChanged((folder) => readdirSync(folder).map((name) => join(folder, name)));

const condaEnvironments = cachedUntilChanged((file) => readFileSync(file, "utf8").split(/\r?\n/));

const siteFoldersIn = cachedUntilChanged((lib) =>
  readdirSync(lib)
    .filter((name) => /^(python|pypy)\d/.test(name))
    .flatMap((name) => [join(lib, name, "site-packages"), join(lib, name, "dist-packages")]),
);

const importRootsIn = cachedUntilChanged((site) =>
  readdirSync(site)
    .sort()
    .flatMap((name) => {
      if (name.endsWith(".pth")) return pathFileRoots(join(site, name));
      return /^_+editable.*\.py$/.test(name) ? finderRoots(join(site, name)) : [];
    }),
);

/** Each line of a `.pth` file is a comment, code to run, or a folder to import from. */
const pathFileRoots = cachedUntilChanged((file) =>
  readFileSync(file, "utf8")
    .split("\n")
    .filter((line) => !/^(\s*$|#|import\s)/.test(line))
    .map((line) => resolve(dirname(file), line.trimEnd())),
);

/** The finders of setuptools and of `editables` pair each module's name with its path. */
const finderRoots = cachedUntilChanged((file) =>
  [...readFileSync(file, "utf8").matchAll(/'([\w.]+)'[:,] (['"])(\/.*?)\2/g)].flatMap(([, name = "", , path = ""]) => {
    let root = path.replace(/(\/__init__)?\.py$/, "");
    for (const part of name.split(".").reverse()) {
      // `PYTHONPATH` cannot express a package whose folder has another name.
      if (basename(root) !== part) return [];
      root = dirname(root);
    }
    return [root];
  }),
);
