import { realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, relative } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { orUndefined } from "../../core/errors.ts";
import { isInside } from "../../core/paths.ts";
import type { Confinement } from "../executor.ts";
import { searchPath } from "../search-path.ts";
import { ensureCaches } from "../toolchain-caches.ts";

interface Mount {
  /** A `shared` path is writable, but is not the sandbox's own. */
  readonly access: "shared" | "readOnly" | "writable" | "hidden";
  readonly path: string;
  /** What is shown at `path`, where that is something else. */
  readonly source?: string;
}

/** Bubblewrap's options that lay `confinement` over a read-only root. */
export function mountOptions(confinement: Confinement, folder: string, env: Environment): string[] {
  // A mount covers those before it, and the sort is stable: the deeper path wins, and then the later.
  const byPath = new Map(plan(confinement, folder, env).map((mount) => [mount.path, mount]));
  const mounts = [...byPath.values()].sort((a, b) => a.path.length - b.path.length);
  const blanks = mounts.filter(({ access, path }) => access === "hidden" && !isFile(path));
  return [
    ...mounts.flatMap((mount) => {
      if (blanks.includes(mount)) return ["--tmpfs", mount.path];
      if (mount.access === "hidden") return ["--ro-bind", "/dev/null", mount.path];
      return [mount.access === "readOnly" ? "--ro-bind" : "--bind", mount.source ?? mount.path, mount.path];
    }),
    // These come last, because the deeper mounts had to make their mount points in these.
    ...blanks.flatMap(({ path }) => ["--remount-ro", path]),
  ];
}

/** Lists the mounts, the weakest first. */
function plan({ hidden, writable, readOnly, replaced = [] }: Confinement, folder: string, env: Environment): Mount[] {
  const home = env.HOME || homedir();
  const shared = [
    ...existing("shared", [env.TMPDIR ?? "", ...ensureCaches(folder, env, home)]),
    ...existing("readOnly", [home]), // The home may lie in a temporary folder, or be named as one.
    ...existing("shared", ["/tmp", "/var/tmp"]),
  ];
  const given = [...existing("readOnly", readOnly), ...existing("writable", writable), ...existing("hidden", hidden)];
  const accessAt = (path: string) =>
    [...shared, ...given]
      .filter((mount) => isInside(mount.path, path))
      .sort((a, b) => a.path.length - b.path.length)
      .at(-1)?.access;

  const programsAndConfig = existing("readOnly", [...searchPath(env), env.XDG_CONFIG_HOME ?? ""]).filter(
    ({ path }) => accessAt(path) === "shared" && !shared.some((mount) => mount.path === path),
  );
  const notYetMade = readOnly.flatMap((path): Mount[] => {
    const parent = real(path) ? undefined : real(dirname(path));
    return parent && accessAt(parent) === "writable" ? [{ access: "hidden", path: join(parent, basename(path)) }] : [];
  });
  const aliases = [...hiddenAliases("readOnly", readOnly, hidden), ...hiddenAliases("writable", writable, hidden)];
  const copies = replaced.map((copy): Mount => ({ access: "readOnly", ...copy }));
  return [...shared, ...programsAndConfig, ...notYetMade, ...aliases, ...given, ...copies];
}

/** A path that goes through a symlink in a hidden folder would vanish with it, so it is mounted under that name too. */
function hiddenAliases(access: Mount["access"], paths: readonly string[], hidden: readonly string[]): Mount[] {
  return paths.flatMap((path) =>
    hidden.flatMap((cover) => {
      const [source, realCover] = [real(path), real(cover)];
      if (!source || !realCover || !isInside(cover, path)) return [];
      return [{ access, source, path: join(realCover, relative(cover, path)) }];
    }),
  );
}

const existing = (access: Mount["access"], paths: readonly string[]): Mount[] =>
  paths.flatMap((path) => real(path) ?? []).flatMap((path) => (path === "/" ? [] : [{ access, path }]));

const isFile = (path: string): boolean => real(path) !== undefined && !statSync(path).isDirectory();

const real = (path: string) => (isAbsolute(path) ? orUndefined(() => realpathSync.native(path)) : undefined);
