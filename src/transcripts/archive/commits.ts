// The commits that an export's checkpoints need. They are exported as a git bundle, and imported through a quarantine.
import { createReadStream, createWriteStream, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { notFound, OffshootError } from "../../core/errors.ts";
import { type BytePath, parentOf, toText } from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import { firstLine, listSome, plural } from "../../core/text/text.ts";
import { Source } from "../../formats/source.ts";
import { type Checkout, untrustedGit } from "../../sandbox/git/checkout.ts";
import { exitOf, type Git, lineSeparated } from "../../sandbox/git/git.ts";
import { poolFor, readNested } from "../../sandbox/git/nested/repositories.ts";
import { pinPrefix } from "../../sandbox/git/sharing/mirror.ts";
import { statInside } from "../../sandbox/system/disk.ts";
import type { Repository } from "../../store/files/repositories.ts";
import { hashes, members } from "./layout.ts";
import { checkPackSize } from "./pack-size.ts";
import { refusal } from "./refusal.ts";

/** Those of `commits` that `git` does not have. */
async function missingIn(git: Git, commits: Iterable<string>): Promise<string[]> {
  const asked = [...commits];
  if (asked.length === 0) return [];
  const types = await git.lines(["cat-file", "--batch-check=%(objecttype)"], { input: lineSeparated(asked) });
  return asked.filter((_, index) => types[index] !== "commit");
}

/** What another clone can be expected to have: the base, or if that has not been pushed, the last commits that were. */
export async function commitsInCommon({ user, runtime }: Checkout, base: string | null): Promise<string[]> {
  if (!base) return [];
  if (!(await user.maybe(["for-each-ref", "--count=1", "refs/remotes"]))) return [base];
  const listed = (await user.text(["rev-list", "--boundary", base, "--not", "--remotes"])).split("\n");
  const pushed = listed.flatMap((line) => (line.startsWith("-") ? [line.slice(1)] : []));
  if (pushed.length === 0) return [base];
  runtime.caller.notify(
    `It includes ${plural(listed.length - pushed.length, "unpushed commit")} that the session started from.`,
  );
  return pushed;
}

/** The newest commits in the history of `head` that a remote has, as a sync or a pull brings in. */
export async function pushedUpTo({ user }: Checkout, head: string | null): Promise<string[]> {
  if (!head) return [];
  const listed = await revList(user, [], "--boundary", head, "--not", "--remotes");
  return listed.length > 0 ? listed.flatMap((line) => (line.startsWith("-") ? line.slice(1) : [])) : [head];
}

/** What a bundle or a pack holds of one repository. */
export interface Carried {
  readonly git: Git;
  /** The repository's folder in the checkout. */
  readonly root: BytePath;
  readonly commits: readonly string[];
  readonly objects: ReadonlySet<string>;
}

const revList = (git: Git, revisions: readonly string[], ...flags: string[]): Promise<string[]> =>
  git.lines(["rev-list", ...flags, "--stdin"], { input: lineSeparated(revisions) });

/** Writes a bundle of what `commits` have beyond `needs`, unless that is nothing. */
export async function writeBundle(
  checkout: Checkout,
  commits: Set<string>,
  needs: string[],
  path: string,
): Promise<Carried[]> {
  if (commits.size === 0) return [];
  const git = checkout.user.with({ config: ["pack.threads=1"], env: { GIT_NO_REPLACE_OBJECTS: "1" } });
  const excluded = needs.map((commit) => `^${commit}`);
  const range = [...commits, ...excluded];
  const carried = await revList(git, range, "--reverse");
  if (carried.length === 0) return [];
  const refs = Array.from(commits, (commit) => pinPrefix(checkout.record.repository) + commit);
  await git.run(["bundle", "create", "--quiet", path, "--stdin"], { input: lineSeparated([...refs, ...excluded]) });
  const objects = new Set(await revList(git, range, "--objects", "--no-object-names"));
  return [{ git, root: "", commits: carried, objects }];
}

/** Writes a pack of nested repositories' commits, less what is only borrowed from the user's submodules. `heads` gives each one's folder. */
export async function writeNestedPack(
  checkout: Checkout,
  heads: readonly (readonly [commit: string, root: BytePath])[],
  path: string,
): Promise<Carried[]> {
  const commits = heads.map(([commit]) => commit);
  const [first] = commits;
  if (!first) return [];
  const pool = untrustedGit(checkout.runtime, poolFor(checkout, first)).with({ config: ["pack.threads=1"] });
  const lost = new Set(await missingIn(pool, commits));
  const args = ["pack-objects", "--revs", "--local", "--stdout", "--quiet"];
  const packer = pool.spawn(args, { input: lineSeparated(commits.filter((commit) => !lost.has(commit))) });
  await Promise.all([exitOf(packer, args), pipeline(packer.stdout, createWriteStream(path))]);
  if (statSync(path).size === 0) return [];

  await pool.run(["index-pack", "-o", `${path}.idx`, path]);
  const index = await pool.text(["show-index"], { input: readFileSync(`${path}.idx`) });
  const objects = new Set(index.split("\n").map((line) => line.split(" ")[1] ?? ""));
  const carried: Carried[] = [];
  for (const [root, ofRoot] of groupBy(heads, ([, root]) => root)) {
    const tips = ofRoot.flatMap(([commit]) => (lost.has(commit) ? [] : commit));
    const history = await revList(pool, tips, "--ignore-missing", "--reverse");
    carried.push({ git: pool, root, commits: history.filter((commit) => objects.has(commit)), objects });
  }
  return carried;
}

/** Refuses an export that builds on commits which are not there. */
export async function checkHas(git: Git, commits: Iterable<string>, exportName: string): Promise<void> {
  const missing = await missingIn(git, commits);
  if (missing.length === 0) return;
  throw notFound(
    `${exportName} builds on the commit ${listSome(missing, 3)}, which this repository does not have.`,
    "Import it in a clone of the repository that it came from, after 'git fetch' (--unshallow in a shallow one).",
  );
}

/** Git holds each object in memory whole. */
const bounded = (git: Git): Git => git.with({ env: { GIT_ALLOC_LIMIT: "1g" } });

/** The importer's repository, with a place beside it for the objects of an export that may yet be refused. */
export class Quarantine {
  /** This git sees the objects of both the repository and the quarantine. */
  readonly git: Git;
  readonly #user: Git;
  readonly #exportName: string;
  #pack: { path: string; start: number } | undefined;

  constructor(user: Git, gitDir: string, folder: string, exportName: string) {
    const objects = join(folder, "objects");
    for (const name of ["info", "pack"]) mkdirSync(join(objects, name), { recursive: true });
    writeFileSync(join(objects, "info/alternates"), `${join(gitDir, "objects")}\n`);
    this.git = user.with({ env: { GIT_OBJECT_DIRECTORY: objects } });
    this.#user = user;
    this.#exportName = exportName;
  }

  /** Git's own commands for bundles do not check what they unpack, so the pack inside is given to one that does. */
  async take(bundle: string): Promise<void> {
    using source = Source.open(bundle, this.#exportName);
    const head = source.head(1024 * 1024 * 8).toString("latin1");
    const end = head.indexOf("\n\n");
    if (!/^# v[23] git bundle\n/.test(head) || end < 0)
      throw refusal(this.#exportName, "its commits are no git bundle");
    const prerequisites = Array.from(head.slice(0, end).matchAll(/^-([0-9a-f]{40,64})/gm), ([, commit = ""]) => commit);
    await checkHas(this.git, prerequisites, this.#exportName);
    this.#pack = { path: bundle, start: end + 2 };
    const hash = await this.#user.text(["rev-parse", "--show-object-format"]);
    await checkPackSize(source, this.#pack.start, hash);
    await this.#index(this.git, "--strict").catch((cause: unknown) => {
      if (!(cause instanceof OffshootError) || cause.code !== "git_failed") throw cause;
      throw refusal(this.#exportName, `its commits are refused (${firstLine(cause.message)})`, { cause });
    });
  }

  /** Lets the objects into the repository, and pins `commits` there. */
  async release(repository: Repository, commits: Iterable<string>): Promise<void> {
    const user = this.#user.with({ config: ["core.fsync=objects,reference", "core.filesRefLockTimeout=10000"] });
    await this.#index(user);
    const updates = Array.from(commits, (commit) => `update ${pinPrefix(repository)}${commit} ${commit}`);
    await user.run(["update-ref", "--stdin"], { input: lineSeparated(updates) });
  }

  async #index(git: Git, ...flags: string[]): Promise<void> {
    if (!this.#pack) return;
    const input = createReadStream(this.#pack.path, { start: this.#pack.start });
    await bounded(git)
      .run(["index-pack", "--stdin", "--fix-thin", ...flags], { input })
      .finally(() => input.destroy());
  }
}

export async function checkNestedPacks(unpacked: ReadonlyMap<string, string>, exportName: string): Promise<void> {
  for (const hash of hashes.keys()) {
    const pack = unpacked.get(members.nested(hash));
    if (!pack) continue;
    using source = Source.open(pack, `${exportName}, ${members.nested(hash)}`);
    await checkPackSize(source, 0, hash);
  }
}

/** Makes nested repositories' commits available: from the export's packs, and from the importer's own submodules. */
export async function takeNested(
  checkout: Checkout,
  paths: Iterable<BytePath>,
  unpacked: ReadonlyMap<string, string>,
): Promise<void> {
  const { runtime, record } = checkout;
  for (const path of paths)
    if (statInside(record.userFolder, path))
      await readNested(checkout, join(record.userFolder, toText(parentOf(path))));
  for (const [hash, digits] of hashes) {
    const pack = unpacked.get(members.nested(hash));
    if (!pack) continue;
    const pool = untrustedGit(runtime, poolFor(checkout, "0".repeat(digits)));
    const input = createReadStream(pack);
    const { code } = await bounded(pool).run(["index-pack", "--stdin"], { input, allow: "any" });
    input.destroy();
    if (code !== 0)
      runtime.caller.notify("The commits of its nested repositories could not be read. Their files are all there.");
  }
}
