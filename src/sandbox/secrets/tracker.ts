// The secrets that are masked in a sandbox's output: the environment's, and those of its and the user's local `.env` files.

import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type BytePath, isLeaf, type Node, nameOf, parentOf, toText } from "../../core/files.ts";
import { Secrets } from "../../core/secrets/masking.ts";
import { isEnvFileName, type Secret, secretsInEnvFile, secretsInEnvironment } from "../../core/secrets/values.ts";
import { decodeText } from "../../core/text/text.ts";
import { type Checkpoint, type Files, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import { contentsOf } from "../checkpoints/contents.ts";
import { openSandbox, type Sandbox } from "../checkpoints/sandbox.ts";
import type { Checkout } from "../git/checkout.ts";
import { Git } from "../git/git.ts";
import { isMeantToBeLocal } from "../local/classes.ts";
import { secretFilesUpTo, secretsInFile, secretsUpTo } from "../local/secret-files.ts";
import { cachePerStore, type SandboxRuntime } from "../system/runtime.ts";
import { EnvFiles, foldersWithEnvFiles } from "./env-files.ts";
import { mcpTokens } from "./mcp-tokens.ts";

/** A `.env` that was changed or renamed this many checkpoints ago is still known to a process that starts now. */
const rememberedCheckpoints = 200;

const trackers = cachePerStore<SecretTracker>(256);

/** The secrets of a session, which may have no sandbox. */
export async function secretsOf(runtime: SandboxRuntime, sandboxId: string | null): Promise<Secrets> {
  if (!sandboxId) return secretsUpTo(runtime, null);
  const sandbox = await openSandbox(runtime, sandboxId);
  // What needs no files keeps working when the repository is out of reach, with the secrets that the store has.
  return SecretTracker.of(sandbox).then(
    (tracker) => tracker.current(),
    () => secretsUpTo(runtime, sandbox.record.checkpointId),
  );
}

/** The secrets in the `.env` files of a checkout of the user's. */
export async function secretsInFolder(runtime: SandboxRuntime, userFolder: string): Promise<Secrets> {
  const envFiles = new EnvFiles();
  for (const folder of await usersEnvFolders(runtime, userFolder)) envFiles.watch(folder);
  return new Secrets([...envFiles.changes()].flatMap(([, secrets]) => secrets));
}

/**
 * The tracker reads the folder and not only checkpoints, since a command can write a `.env` and print it before any is
 * taken. A value stays a secret when its file changes or goes.
 */
export class SecretTracker {
  readonly #sandbox: Sandbox;
  readonly #envFiles = new EnvFiles();
  /** The secrets of the environment and of earlier checkpoints. */
  #settled = Secrets.none;
  readonly #byFile = new Map<string, Secret[]>();
  /** The `.env` files that are meant to be committed, such as `.env.test`. Nothing in them is masked. */
  readonly #workFiles = new Set<string>();
  /** The values in the base commit's `.env` files, such as the defaults of a `.env.example` that was copied. */
  readonly #committed = new Set<string>();
  #all: Secrets | undefined;
  #latest: Checkpoint | undefined;

  private constructor(sandbox: Sandbox) {
    this.#sandbox = sandbox;
  }

  /** This process's tracker for the sandbox, which has seen its latest checkpoint. */
  static async of(sandbox: Sandbox): Promise<SecretTracker> {
    const { runtime, record, folder } = sandbox;
    const checkpoint = await loadCheckpoint(sandbox);
    const tracker = trackers(runtime).get(record.id + folder) ?? (await new SecretTracker(sandbox).#load(checkpoint));
    trackers(runtime).set(record.id + folder, tracker);
    tracker.see(checkpoint);
    const settled = tracker.#settled.with(mcpTokens(runtime.home));
    if (settled !== tracker.#settled) [tracker.#settled, tracker.#all] = [settled, undefined];
    return tracker;
  }

  current(): Secrets {
    for (const [file, found] of this.#envFiles.changes()) {
      const known = this.#byFile.get(file) ?? [];
      const added = found.filter(({ value }) => !known.some((each) => each.value === value));
      if (added.length === 0) continue;
      this.#byFile.set(file, [...known, ...added]);
      this.#all = undefined;
    }
    this.#all ??= this.#settled.with(
      [...this.#byFile].flatMap(([file, secrets]) => (this.#workFiles.has(file) ? [] : this.#uncommitted(secrets))),
    );
    return this.#all;
  }

  /** Looks out for a `.env` wherever a command or a path suggests that there is one, or soon will be. */
  expect(command: string): void {
    const { folder } = this.#sandbox;
    const entered = Array.from(command.matchAll(/\bcd\s+["']?([^\s"';&|)]+)/g), ([, path = ""]) => path);
    const named = command.split(/[\s"'`;&|<>()=]+/).filter((word) => isEnvFileName(basename(word)));
    for (const path of [...entered, ...named.map(dirname)]) this.#envFiles.watch(resolve(folder, path));
  }

  /** Learns from a checkpoint, stored or not, where the local `.env` files are. */
  see(checkpoint: Checkpoint): void {
    if (checkpoint === this.#latest) return;
    for (const checkout of this.#sandbox.checkouts) {
      const [{ tree }, before] = [filesOf(checkpoint, checkout), this.#latest && filesOf(this.#latest, checkout).tree];
      for (const path of [...envPathsOf(tree.base.objects), ...envPathsOf(tree.overlay)]) {
        const [file, node] = [join(checkout.folder, toText(path)), tree.get(path)];
        const isWork = isLeaf(node) && !isMeantToBeLocal(path);
        if (!node || isWork === this.#workFiles.has(file)) continue;
        // What a file held while it was local stays a secret.
        if (before?.get(path)?.kind === "local") this.#settle(this.#byFile.get(file) ?? []);
        if (isWork) this.#workFiles.add(file);
        else this.#workFiles.delete(file);
        this.#all = undefined;
      }
      for (const [path, node] of tree.overlay)
        if (node && node !== before?.get(path)) this.#watch(checkout, path, node);
    }
    this.#latest = checkpoint;
  }

  #watch({ folder }: Checkout, path: BytePath, node: Node): void {
    if (node.kind !== "local" && node.kind !== "ignored") return;
    if (isEnvFileName(nameOf(path))) this.#envFiles.watch(join(folder, toText(parentOf(path))));
    if (node.kind === "ignored" || node.entry.type === "folder")
      for (const inner of foldersWithEnvFiles(join(folder, toText(path)))) this.#envFiles.watch(inner);
  }

  async #load(checkpoint: Checkpoint): Promise<this> {
    const { runtime, checkouts } = this.#sandbox;
    for (const checkout of checkouts) {
      const [committed, users] = await Promise.all([
        committedValues(checkout, filesOf(checkpoint, checkout)),
        checkout.here ? [] : usersEnvFolders(runtime, checkout.record.userFolder),
      ]);
      for (const value of committed) this.#committed.add(value);
      for (const folder of [checkout.folder, ...users]) this.#envFiles.watch(folder);
    }
    this.#settled = new Secrets(
      [runtime.caller.env, runtime.strict?.commandEnv ?? {}].flatMap((env) => secretsInEnvironment(env)),
    );
    this.#settle((await secretFilesUpTo(runtime, checkpoint.id, rememberedCheckpoints)).flatMap(secretsInFile));
    return this;
  }

  #settle(secrets: readonly Secret[]): void {
    this.#settled = this.#settled.with(this.#uncommitted(secrets));
    this.#all = undefined;
  }

  #uncommitted(secrets: readonly Secret[]): Secret[] {
    return secrets.filter(({ value }) => !this.#committed.has(value));
  }
}

const envPaths = new WeakMap<object, BytePath[]>();

/** A base has all of a repository's paths, so it is searched only once. */
function envPathsOf(paths: ReadonlyMap<BytePath, unknown>): BytePath[] {
  const found = envPaths.get(paths) ?? [...paths.keys()].filter((path) => isEnvFileName(nameOf(path)));
  envPaths.set(paths, found);
  return found;
}

async function committedValues(checkout: Checkout, files: Files): Promise<string[]> {
  const { objects, nodes } = files.tree.base;
  const leaves = envPathsOf(objects).flatMap((path) => {
    const node = nodes.get(path);
    return isLeaf(node) ? [[path, node] as const] : [];
  });
  const values: string[] = [];
  for await (const [, , bytes] of contentsOf(checkout, files, leaves))
    values.push(...secretsInEnvFile(decodeText(bytes)).map(({ value }) => value));
  return values;
}

/** A command can read the user's checkout, whose `.env` files the sandbox need not have. */
async function usersEnvFolders(runtime: SandboxRuntime, userFolder: string): Promise<string[]> {
  if (!existsSync(join(userFolder, ".git"))) return [userFolder];
  const args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
  const ignored = await Git.in(userFolder, runtime.caller.env).fields(args, { allow: "any" });
  const files = ignored.filter((path) => isEnvFileName(nameOf(path)));
  const folders = ignored.filter((path) => path.endsWith("/"));
  return [
    userFolder,
    ...files.map((path) => join(userFolder, toText(parentOf(path)))),
    ...folders.flatMap((path) => foldersWithEnvFiles(resolve(userFolder, toText(path)))),
  ];
}
