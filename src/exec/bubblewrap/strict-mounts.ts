import { existsSync, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { isInside } from "../../core/paths.ts";
import type { Confinement, PrivateFolders } from "../executor.ts";
import {
  holdsPrograms,
  ownNode,
  privateHome,
  privateTemporaries,
  sourceFolders,
  systemPaths,
} from "../system-files.ts";

/** One of bubblewrap's options, whose last word is the path that it makes. */
type Mount = readonly [...string[], string];

/** Bubblewrap's options that build a root from the system's programs alone. */
export function systemMounts(): Mount[] {
  const { files, links } = ownNode();
  return [
    // A link such as /bin stays one, so that what is hidden in /usr is hidden under both names.
    ...systemPaths().map(
      (path): Mount =>
        dirname(path) === "/" && lstatSync(path).isSymbolicLink()
          ? ["--symlink", readlinkSync(path), path]
          : ["--ro-bind", path, path],
    ),
    ...files.map(({ source, path }): Mount => ["--ro-bind", source, path]),
    ...links.map(({ target, path }): Mount => ["--symlink", target, path]),
  ];
}

/** Bubblewrap's options that show the system's programs, what `confinement` names, and nothing else. */
export function strictMountOptions(confinement: Confinement, { home, temporary }: PrivateFolders): string[] {
  const { hidden, writable, readOnly, replaced = [] } = confinement;
  const system = systemMounts();
  const shown = system.flatMap((mount) => (mount[0] === "--ro-bind" ? pathOf(mount) : []));
  const blanks = [...new Set(existing([...sourceFolders, ...hidden]).map((path) => realpathSync.native(path)))]
    .filter((path) => shown.some((folder) => isInside(folder, path)) && !holdsPrograms(path))
    .filter((path, _, all) => !all.some((other) => other !== path && isInside(other, path)));
  const mounts: Mount[] = [
    ...system,
    ...blanks.map((path): Mount => ["--tmpfs", path]),
    ["--bind", home, privateHome],
    ...privateTemporaries.map((path): Mount => ["--bind", temporary, path]),
    ...existing(readOnly).map((path): Mount => ["--ro-bind", path, path]),
    ...existing(writable).map((path): Mount => ["--bind", path, path]),
    ...replaced.map(({ source, path }): Mount => ["--ro-bind", source, path]),
  ];
  // A mount covers those before it, and the sort is stable: the deeper path wins, and then the later.
  const sorted = mounts.toSorted((a, b) => pathOf(a).length - pathOf(b).length);
  return [...sorted.flat(), ...[...blanks, "/"].flatMap((path) => ["--remount-ro", path])];
}

const pathOf = (mount: Mount): string => mount.at(-1) ?? "";

const existing = (paths: readonly string[]): string[] => paths.filter((path) => existsSync(path));
