// Finds extensions' files, and turns them into functions with no build step.
import { existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { trustedFiles } from "../../agents/trust.ts";
import { advise } from "../../core/caller.ts";
import { messageOf, OffshootError, systemCode } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { decodeText, firstLine } from "../../core/text/text.ts";
import type { ExtensionTarget } from "../../loop/listeners/listeners.ts";
import { packagePath } from "../../package.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import type { Extension } from "./types.ts";

export interface LoadedExtension {
  /** The extension's file, or a description of one that was given as a function. */
  readonly name: string;
  readonly setUp: Extension;
}

const requireCache = createRequire(import.meta.url).cache;
/** Our own bundle counts too, wherever it is installed. */
const isOfPackage = (path: string) => path.includes("/node_modules/") || path.startsWith(packagePath("dist/"));
const endings = ["ts", "mts", "js", "mjs", "cts", "cjs"];
const isModule = (name: string) =>
  endings.some((ending) => name.endsWith(`.${ending}`)) && !/^\.|\.(d|test)\.[mc]?ts$/.test(name);

export const extensionFolders = (home: string, repository: string | undefined) => ({
  own: join(home, "extensions"),
  theirs: repository && join(repository, ".offshoot/extensions"),
});

/** The modules in a folder, and the `index` of each folder in it, by name. */
function modulesIn(folder: string): string[] {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return [];
  return readdirSync(folder)
    .sort()
    .flatMap((name) =>
      isModule(name)
        ? [join(folder, name)]
        : (endings.map((ending) => join(folder, name, `index.${ending}`)).find(existsSync) ?? []),
    );
}

/** The user's own extensions, then the repository's if it is trusted, then the session's, then `given`. */
export async function loadExtensions(
  runtime: Pick<Runtime, "caller" | "home">,
  { repository, settings }: Omit<ExtensionTarget, "id">,
  given: readonly (Extension | string)[],
): Promise<LoadedExtension[]> {
  const folders = extensionFolders(runtime.home, repository);
  const own = modulesIn(folders.own);
  const theirs = folders.theirs ? modulesIn(folders.theirs).filter((file) => !own.includes(file)) : [];
  const isTrusted = repository && theirs.length > 0 && (await trustedFiles(runtime.home, repository));
  if (theirs.length > 0 && !isTrusted)
    advise(
      runtime.caller,
      phrase`The extensions in ${repository}/.offshoot are not used until you run ${action("trust")}.`,
    );

  const all = [...own, ...(isTrusted ? theirs : []), ...(settings.extensions ?? []), ...given];
  const loaded: LoadedExtension[] = [];
  for (const each of new Set(
    all.map((one) => (typeof one === "string" && existsSync(one) ? realpathSync(one) : one)),
  )) {
    const name = typeof each === "string" ? each : each.name || "that was given in code";
    loaded.push({ name, setUp: typeof each === "string" ? await loadFile(each) : each });
  }
  return loaded;
}

async function loadFile(file: string): Promise<Extension> {
  const bytes = await readFile(file).catch((cause: unknown) => {
    const problem = systemCode(cause) === "ENOENT" ? "there is no such file" : messageOf(cause);
    const hint = phrase`Check its path. A session that was given it can continue without it, with ${option("noExtension")}.`;
    throw new OffshootError("extension_invalid", `The extension ${file} cannot be read: ${problem}.`, hint, { cause });
  });
  const [{ createJiti }, offshoot, testing, zod] = await Promise.all([
    import("jiti"),
    // The public API lies above this file, so it is reached as any program would reach it.
    import("offshoot"),
    import("offshoot/testing"),
    import("zod"),
  ]);
  const options = { moduleCache: false, fsCache: false };
  const compiler = createJiti(file, options);
  // With no cache a reload sees every edit. An extension in the home folder has no node_modules, so it is lent ours.
  const jiti = createJiti(file, {
    ...options,
    transform: (source) => ({ code: withOwnImportsFresh(compiler.transform(source)) }),
    virtualModules: { offshoot, "offshoot/testing": testing, zod },
  });
  const cached = new Set(Object.keys(requireCache));
  let module: unknown;
  try {
    module = await jiti.evalModule(decodeText(bytes), { filename: file, async: true, forceTranspile: true });
  } catch (cause) {
    throw failedToLoad(file, cause);
  } finally {
    // JSON and CommonJS go through Node's own cache. Packages stay in it, since some cannot be loaded twice.
    for (const path of Object.keys(requireCache))
      if (!cached.has(path) && !isOfPackage(path)) delete requireCache[path];
  }
  const setUp = typeof module === "function" ? module : (module as { default?: unknown } | undefined)?.default;
  if (typeof setUp === "function") return setUp as Extension;
  throw new OffshootError(
    "extension_invalid",
    `The extension ${file} has no function as its default export.`,
    "Write: export default (api) => { … }",
  );
}

/** jiti's `import` leaves JavaScript modules to Node, which never reads one twice. Its `require` compiles them itself. */
const withOwnImportsFresh = (code: string): string =>
  code.replace(/\bjitiImport\((["']\.\.?\/[^"'\n]*\.[mc]?js["'])\)/g, "(async () => require($1))()");

export function failedToLoad(name: string, cause: unknown): OffshootError {
  const message = `The extension ${placeOf(name, cause)} failed to load: ${firstLine(messageOf(cause)).replace(/^ParseError: /, "")}`;
  return new OffshootError(
    "extension_invalid",
    message,
    "Fix it or move it away. Nothing runs without it, since it may be a guard.",
    { cause },
  );
}

/** The extension's file, with the line at which the error arose if that is known. */
export function placeOf(name: string, error: unknown): string {
  const trace = error instanceof Error ? `${error.message}\n${error.stack}` : "";
  // A syntax error in a file that the extension imports names that file.
  const parsed = trace.match(/^ParseError:.*?\s(\/[^\n]*?:\d+):\d+/s)?.[1];
  const line = trace
    .split(name)
    .slice(1)
    .map((rest) => rest.match(/^:(\d+)/)?.[1])
    .find(Boolean);
  return parsed ?? (line ? `${name}:${line}` : name);
}
