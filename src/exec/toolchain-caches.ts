import { existsSync, mkdirSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { findProgram, searchPath } from "./search-path.ts";

interface Toolchain {
  readonly programs: readonly string[];
  /** The root also holds programs and config, so only `caches` in it are writable. */
  readonly root: string;
  readonly caches: readonly string[];
}

function toolchains(env: Environment, home: string): Toolchain[] {
  const data = env.XDG_DATA_HOME || join(home, ".local/share");
  const gradleCaches = [".tmp", "caches", "daemon", "native", "notifications", "workers", "wrapper"];
  return [
    { programs: ["pnpm"], root: env.PNPM_HOME || join(data, "pnpm"), caches: ["store"] },
    { programs: ["yarn"], root: join(home, ".yarn"), caches: ["berry"] },
    { programs: ["bun"], root: env.BUN_INSTALL || join(home, ".bun"), caches: ["install/cache"] },
    { programs: ["cargo"], root: env.CARGO_HOME || join(home, ".cargo"), caches: ["registry", "git"] },
    { programs: ["go"], root: env.GOPATH?.split(delimiter)[0] || join(home, "go"), caches: ["pkg"] },
    { programs: ["gradle", "gradlew"], root: env.GRADLE_USER_HOME || join(home, ".gradle"), caches: gradleCaches },
    { programs: ["mvn", "mvnw"], root: join(home, ".m2"), caches: ["repository", "wrapper"] },
    { programs: ["dotnet"], root: join(home, ".nuget"), caches: ["packages"] },
  ];
}

const cacheVariables = [
  "XDG_CACHE_HOME",
  "npm_config_cache",
  "NPM_CONFIG_CACHE",
  "YARN_CACHE_FOLDER",
  "PIP_CACHE_DIR",
  "UV_CACHE_DIR",
  "GOCACHE",
  "GOMODCACHE",
  "CCACHE_DIR",
];

/**
 * The cache folders that ordinary work in `folder` writes to. A confined command cannot make them in a read-only home,
 * so they are made here, though only for toolchains that are in use.
 */
export function ensureCaches(folder: string, env: Environment, home: string): string[] {
  const programFolders = [folder, ...searchPath(env)];
  const inUse = ({ root, programs }: Toolchain) =>
    existsSync(root) || programs.some((program) => findProgram(program, programFolders));
  return [
    join(home, ".cache"),
    join(home, ".npm"),
    ...cacheVariables.flatMap((name) => env[name] ?? []),
    ...toolchains(env, home)
      .filter(inUse)
      .flatMap(({ root, caches }) => caches.map((cache) => join(root, cache))),
  ].filter((path) => isAbsolute(path) && ensureFolder(path));
}

function ensureFolder(path: string): boolean {
  try {
    mkdirSync(path, { recursive: true });
    return true;
  } catch {
    return false; // What we cannot make, an unconfined command could not either.
  }
}
