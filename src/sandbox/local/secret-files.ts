// The local secret files in a sandbox's checkpoints. No folder is needed to read them.
import { type BytePath, childOf, type LocalEntry, type LocalRoot, type Node, nameOf } from "../../core/files.ts";
import { Secrets } from "../../core/secrets/masking.ts";
import { isEnvFileName, minSecretChars, secretsInEnvFile, secretsInEnvironment } from "../../core/secrets/values.ts";
import { decodeText } from "../../core/text/text.ts";
import { overlaysUpTo, readChainCheckouts } from "../../store/files/checkpoints.ts";
import { parsePage } from "../../store/files/trees.ts";
import type { SandboxRuntime } from "../system/runtime.ts";
import { isSample, looksSecret, withoutBackupSuffix } from "./classes.ts";
import { LocalObjects } from "./objects.ts";

/** One version of a local file whose name says that it holds secrets. */
export interface SecretFile {
  readonly path: BytePath;
  readonly bytes: Buffer;
}

/** Settings are small. A larger file or ignored folder is data, packages or output, and is not searched. */
export const maxSecretFileBytes = 1024 * 1024;

/** What lies in these is a package's, or a copy of a work file. */
const madeByPrograms = /^(node_modules|vendor|site-packages|dist|build|out|target|coverage)$/;

/** The secrets of this process's environment, and of each local `.env` in a checkpoint or in one before it. */
export async function secretsUpTo(runtime: SandboxRuntime, checkpointId: string | null | undefined): Promise<Secrets> {
  const files = checkpointId ? await secretFilesUpTo(runtime, checkpointId) : [];
  return new Secrets([...secretsInEnvironment(runtime.caller.env), ...files.flatMap(secretsInFile)]);
}

/** As `secretsUpTo`, for many checkpoints at once. */
export async function secretsUpToAll(runtime: SandboxRuntime, checkpointIds: readonly string[]): Promise<Secrets> {
  const files = await secretFilesOfOverlays(runtime, await overlaysUpTo(runtime.store.db, checkpointIds));
  return new Secrets([...secretsInEnvironment(runtime.caller.env), ...files.flatMap(secretsInFile)]);
}

export const secretsInFile = ({ path, bytes }: SecretFile) =>
  isEnvFileName(nameOf(path)) ? secretsInEnvFile(decodeText(bytes)) : [];

/** The one of `files` that a work file is, or is a copy of. A file can be secret without a value that we know to be. */
export function originalOf({ path, bytes }: SecretFile, files: readonly SecretFile[]): BytePath | undefined {
  if (isSample(path) || bytes.length === 0) return undefined;
  const names = [path, withoutBackupSuffix(path)];
  // A few bytes can be the same by chance.
  const isCopy = (file: SecretFile) => bytes.length >= minSecretChars && file.bytes.equals(bytes);
  return (files.find((file) => names.includes(file.path)) ?? files.find(isCopy))?.path;
}

/** Every version in a checkpoint and in those before it, but for those that only another machine has. */
export async function secretFilesUpTo(
  runtime: SandboxRuntime,
  checkpointId: string,
  mostCheckpoints?: number,
): Promise<SecretFile[]> {
  const overlays = (await readChainCheckouts(runtime.store.db, checkpointId, mostCheckpoints)).map(({ tree }) => tree);
  return secretFilesOfOverlays(runtime, overlays);
}

async function secretFilesOfOverlays(runtime: SandboxRuntime, overlays: readonly (string | null)[]) {
  const objects = await LocalObjects.open(runtime);
  const unseenEntries = pageReader(objects);
  const roots: [BytePath, LocalRoot][] = [];
  for (const [path, node] of await unseenEntries<Node | null>("database", overlays))
    if (node?.kind === "local") roots.push([path, node]);
  return secretFilesIn(objects, roots);
}

export async function secretFilesIn(
  objects: LocalObjects,
  roots: Iterable<readonly [BytePath, LocalRoot]>,
): Promise<SecretFile[]> {
  const unseenEntries = pageReader(objects);
  const files = new Map<string, SecretFile>();
  async function visit(path: BytePath, entry: LocalEntry, place: LocalRoot["place"]): Promise<void> {
    if (entry.type === "folder" && !madeByPrograms.test(nameOf(path))) {
      for (const [name, inner] of await unseenEntries<LocalEntry>(place, [entry.tree]))
        await visit(childOf(path, name), inner, place);
    } else if (entry.type === "file" && looksSecret(path) && !isSample(path) && !files.has(entry.blob + path)) {
      for (const bytes of (await objects.read(place, [entry.blob])).values())
        files.set(entry.blob + path, { path, bytes });
    }
  }
  for (const [path, { entry, place, bytes }] of roots) if (bytes <= maxSecretFileBytes) await visit(path, entry, place);
  return [...files.values()];
}

/** Returns a function that reads each page once. Versions of a tree share most pages, so a history costs what changed. */
function pageReader(objects: LocalObjects) {
  const seen = new Set<string>();
  return async <Value>(place: LocalRoot["place"], trees: readonly (string | null)[]) => {
    const entries: (readonly [string, Value])[] = [];
    for (let level = trees; level.length > 0; ) {
      const unseen = [...new Set(level)].filter((hash): hash is string => hash !== null && !seen.has(hash));
      for (const hash of unseen) seen.add(hash);
      const pages = Array.from((await objects.read(place, unseen)).values(), parsePage<Value>);
      for (const page of pages) if ("entries" in page) entries.push(...page.entries);
      level = pages.flatMap((page) => ("children" in page ? page.children : []));
    }
    return entries;
  };
}
