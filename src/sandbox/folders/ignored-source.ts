import { existsSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { ancestorsOf, type BytePath, isWithin, nameOf, toBytePath } from "../../core/files.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";
import { type Files, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import { Sandbox } from "../checkpoints/sandbox.ts";
import { walk } from "../checkpoints/walk.ts";
import type { Checkout } from "../git/checkout.ts";
import { Git, nulSeparated } from "../git/git.ts";
import { ensureGitDir } from "../git/git-dir.ts";
import { withMirrors } from "../git/mirror.ts";
import { ownFolders } from "../system/location.ts";

/** Where a new folder's ignored paths come from. */
export interface IgnoredSource {
  readonly folder: string;
  readonly paths: readonly BytePath[];
  /** For a fork, its source's latest checkpoint. */
  readonly files?: Files;
}

/** All the ignored paths of the nearest source that has a folder; failing that, what a new session gets. */
export async function ignoredSourceOf(sandbox: Sandbox, checkout: Checkout): Promise<IgnoredSource> {
  const { host } = sandbox;
  for (let id = sandbox.record.sourceId; id; ) {
    const record = await getSandbox(host.store.db, id);
    const source = record && new Sandbox(host, await withMirrors(host, record));
    const theirs = source?.checkouts[checkout.position];
    if (source?.hasFolder && theirs) {
      const files = filesOf(await loadCheckpoint(source), theirs);
      await ensureGitDir(theirs, files.state);
      return { folder: theirs.folder, files, paths: [...(await walk(theirs, theirs.folder, files)).ignored] };
    }
    id = record?.sourceId ?? null;
  }
  const { userFolder, repository } = checkout.record;
  const folder = existsSync(userFolder) ? userFolder : repository.path;
  return { folder, paths: existsSync(join(folder, ".git")) ? await dependenciesIn(checkout, folder) : [] };
}

/** The user's `node_modules` folders, and the ignored paths that `.worktreeinclude` names. */
async function dependenciesIn(checkout: Checkout, folder: string): Promise<BytePath[]> {
  const { host, record } = checkout;
  const git = Git.in(folder, host.env);
  const list = async (rules: string) => {
    const listed = await git.fields(["ls-files", "-z", "--others", "--ignored", "--directory", rules]);
    const paths = listed.map((path) => path.replace(/\/$/, ""));
    // Git also lists a folder that matches no rule itself, if all that it holds does.
    const parents = new Set(paths.flatMap(ancestorsOf));
    return paths.filter((path) => !parents.has(path));
  };
  const wanted = new Set((await list("--exclude-standard")).filter((path) => nameOf(path) === "node_modules"));

  if (record.includeRules) {
    using scratch = checkout.scratch();
    writeFileSync(join(scratch.path, "rules"), record.includeRules);
    const named = await list(`--exclude-from=${join(scratch.path, "rules")}`);
    const input = nulSeparated(named.map((path) => `./${path}`));
    const ignored = await git.fields(["check-ignore", "--no-index", "-z", "--stdin"], { input, allow: [1] });
    for (const path of ignored) wanted.add(path.slice("./".length));
  }

  const ours = new Set(ownFolders(host).map((own) => toBytePath(relative(folder, own))));
  const isInnerOrOurs = (path: BytePath) =>
    ancestorsOf(path).some((above) => wanted.has(above)) || isWithin(ours, path);
  return [...wanted].filter((path) => !isInnerOrOurs(path));
}
