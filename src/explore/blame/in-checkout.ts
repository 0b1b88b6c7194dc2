// Blames a file as it is in the user's own checkout.
import { existsSync, lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { badInput, notFound, OffshootError, orUndefined } from "../../core/errors.ts";
import { type BytePath, toBytePath } from "../../core/files.ts";
import { isInside } from "../../core/paths.ts";
import { clip } from "../../core/text/text.ts";
import { Git, nulSeparated } from "../../sandbox/git/git.ts";
import { commitOf, findRepository, findWorkTree, type WorkTree } from "../../sandbox/git/repository.ts";
import { secretsInFolder } from "../../sandbox/secrets/tracker.ts";
import { gitDirAt, readIfThere } from "../../sandbox/system/disk.ts";
import { stateFolderOf } from "../../sandbox/system/location.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { Readers } from "../../sessions/authorship/edits.ts";
import { LineDiff } from "../../sessions/authorship/line-diff.ts";
import type { Origin } from "../../sessions/authorship/origins.ts";
import { maxTextBytes, type Text, Texts, textOf } from "../../sessions/authorship/texts.ts";
import { listSessions } from "../../store/conversation/sessions.ts";
import { KnownVersions } from "./known-versions.ts";
import { isFolder, isIgnored, isNoText } from "./refusals.ts";
import { type Blame, checkRange, describeLines, type LineRange } from "./result.ts";
import { Tracer } from "./tracer.ts";

/** `file` is relative to the caller's folder. Its uncommitted edits are included. */
export async function blameInCheckout(runtime: SandboxRuntime, file: string, range: LineRange = {}): Promise<Blame> {
  const { cwd, env } = runtime.caller;
  const { workTree, absolute } = await locate(runtime, file);
  const session = await sessionOwning(runtime, workTree);
  if (session) return (await import("./in-session.ts")).blameInSession(runtime, session, absolute, { ...range, cwd });

  const shown = relative(workTree.folder, absolute);
  const [path, git] = [toBytePath(shown), Git.in(workTree.folder, env)];
  const [head, repository, ignored] = await Promise.all([
    commitOf(git, "HEAD"),
    findRepository(runtime, workTree.repository),
    git.run(["check-ignore", "-z", "--stdin"], { input: nulSeparated([`./${path}`]), allow: [1] }),
  ]);
  if (ignored.code === 0) throw isIgnored(shown);
  const text = readText(absolute, shown);
  checkRange(range, shown, text);

  const readers = { texts: new Texts(() => git, runtime.store.db), diff: new LineDiff(env) };
  const atHead = head ? { commit: head, path: await nameAtHead(git, readers, head, path) } : undefined;
  const merging = readIfThere(join(gitDirAt(workTree.folder), "MERGE_HEAD"))?.match(/^\w+$/gm) ?? [];
  const parents = [...(atHead ? [atHead] : []), ...merging.map((commit) => ({ commit, path }))];
  const committed = await originsIn(readers, text, parents);

  async function trace(repositoryId: string) {
    const tracer = new Tracer(git, readers, new KnownVersions(runtime, repositoryId));
    const added = committed.includes(null) ? await tracer.originsInFolder(text, path, atHead) : [];
    const origins = committed.map((origin, line) => origin ?? added[line] ?? null);
    return tracer.stepsOf(text, origins);
  }
  const [entryIds, secrets] = await Promise.all([
    repository ? trace(repository.id) : [],
    secretsInFolder(runtime, workTree.folder),
  ]);
  if (existsSync(join(workTree.repository.gitDir ?? "", "shallow")))
    runtime.caller.notify(
      "This is a shallow clone, so older lines may have no session. 'git fetch --unshallow' gets the rest.",
    );
  const isAsCommitted = (await readers.texts.atCommit(head, path))?.id === text.id;
  const lines = await describeLines(runtime, { text, entryIds, secrets }, range);
  return { path: shown, pathInRepository: shown, revision: isAsCommitted ? head : undefined, lines };
}

/** The file's real path, but for a link at its end, and the innermost work tree that has it. */
async function locate({ caller: { cwd, env } }: SandboxRuntime, file: string) {
  const around = await findWorkTree(cwd, env);
  if (!around) {
    const hint = "Go into one, or ask for the file of a session.";
    throw new OffshootError("not_a_repository", `${cwd} is not in a git repository.`, hint);
  }
  const given = resolve(cwd, file);
  const folder = orUndefined(() => realpathSync(dirname(given))) ?? dirname(given);
  const absolute = join(folder, basename(given));
  if (!isInside(around.folder, absolute))
    throw badInput(`${clip(file, 200)} is outside ${around.folder}.`, "Go into the repository that has it.");
  const stats = orUndefined(() => lstatSync(absolute));
  if (stats?.isDirectory()) throw isFolder(file || ".");
  const workTree = stats && (folder === cwd ? around : await findWorkTree(folder, env));
  if (workTree && basename(absolute) !== ".git") return { workTree, absolute };
  throw notFound(`The checkout has no file '${clip(file, 200)}'.`, "Give its path from the current folder.");
}

/** A session's own folder is a work tree too, whose git directory is in the home. */
async function sessionOwning({ home, store }: SandboxRuntime, { repository: { gitDir } }: WorkTree) {
  const states = stateFolderOf(home, "");
  const [sandboxId] = gitDir && isInside(states, gitDir) ? relative(states, gitDir).split(sep) : [];
  return sandboxId ? (await listSessions(store.db, { sandboxId }))[0] : undefined;
}

/** Git takes a link's target for its content. */
function readText(absolute: string, shown: string): Text {
  const stats = lstatSync(absolute);
  const isReadable = stats.isFile() && stats.size <= maxTextBytes;
  const bytes = stats.isSymbolicLink() ? readlinkSync(absolute, "buffer") : isReadable && readFileSync(absolute);
  const text = bytes && textOf(bytes);
  if (!text) throw isNoText(shown);
  return text;
}

/** The file has another name in HEAD if its rename is only staged. */
async function nameAtHead(git: Git, { texts }: Readers, head: string, path: BytePath): Promise<BytePath> {
  if (await texts.blobAt(head, path)) return path;
  const fields = await git.fields(["diff-index", "--cached", "-M", "--diff-filter=R", "--name-status", "-z", head]);
  const index = fields.findIndex((field, place) => place % 3 === 2 && field === path);
  return fields[index - 1] ?? path;
}

/** For each line, the first of `parents` that has it. */
async function originsIn({ texts, diff }: Readers, text: Text, parents: readonly { commit: string; path: BytePath }[]) {
  const origins: Origin[] = Array.from({ length: text.lineCount }, () => null);
  for (const source of parents) {
    const committed = await texts.atCommit(source.commit, source.path);
    for (const [index, line] of (committed ? await diff.align(committed, text) : []).entries())
      if (line >= 0) origins[index] ??= { source, line };
  }
  return origins;
}
