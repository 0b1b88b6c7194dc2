// The files of an export become a sandbox of the importer's repository.
import type { Caller } from "../../core/caller.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { badInput, OffshootError } from "../../core/errors.ts";
import { toText } from "../../core/files.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { listSome } from "../../core/text/text.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { emptyBase, readBase } from "../../sandbox/checkpoints/tree.ts";
import { planSandbox } from "../../sandbox/create.ts";
import { Git } from "../../sandbox/git/git.ts";
import { currentBranch, hasBranch } from "../../sandbox/git/head.ts";
import { checkGit, findWorkTree } from "../../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionPlan } from "../../sessions/lifecycle/store-session.ts";
import { hashOf } from "../../store/files/blobs.ts";
import { type RepositoryLocation, standaloneLocation } from "../../store/files/repositories.ts";
import { currentFiles, type ImportOptions } from "../import-setup.ts";
import type { StagedImport } from "../stage.ts";
import { checkHas, checkNestedPacks, Quarantine, takeNested } from "./commits.ts";
import { stageCheckpoints } from "./import-checkpoints.ts";
import { isOneLine } from "./import-settings.ts";
import { type Manifest, members } from "./layout.ts";
import { pristineCheck } from "./pristine.ts";
import { named } from "./refusal.ts";
import type { Unpacked } from "./unpack.ts";

type Files = NonNullable<Manifest["files"]>;

export interface Destination {
  readonly location: RepositoryLocation;
  readonly branchIn: string | null;
  /** Checks and stages the files. Gives our id for each of the export's checkpoints, and what makes the sandbox. */
  stage(
    stage: StagedImport,
    unpacked: Unpacked,
  ): Promise<{ checkpoints: ReadonlyMap<string, string>; blueprint: Pick<SessionPlan, "sandbox"> }>;
}

/** Refuses at once an export that cannot be restored here. An export without files gets the current ones. */
export async function destinationOf(
  runtime: SandboxRuntime,
  { name, path }: { name: string; path: string },
  files: Files | null,
  options: ImportOptions,
): Promise<Destination> {
  const { caller } = runtime;
  if (!files) {
    const { location, ...blueprint } = await currentFiles(runtime, path, options);
    return { location, branchIn: blueprint.branchIn, stage: async () => ({ checkpoints: new Map(), blueprint }) };
  }
  if (options.here)
    throw badInput(`${name} has files of its own, so it cannot work here.`, phrase`Leave out ${option("here")}.`);
  await checkGit(caller.env);
  const found = files.standalone ? undefined : await findWorkTree(caller.cwd, caller.env);
  if (!found && files.base) throw needsRepository(name);
  if (found) await checkHas(Git.in(found.folder, caller.env), files.needs, name);
  // The same export gets the same record, by which a second import finds the first.
  const plain = files.standalone
    ? standaloneLocation(hashOf(Buffer.from(files.checkpoint)))
    : { path: caller.cwd, gitDir: null };
  const workTree = found ?? { repository: plain, folder: plain.path, subfolder: "" };
  return {
    location: workTree.repository,
    branchIn: workTree.repository.gitDir,
    stage: (stage, unpacked) => stageFiles(runtime, stage, unpacked, files, workTree.folder),
  };
}

const needsRepository = (name: string) =>
  new OffshootError(
    "not_a_repository",
    `${name} has commits, and this folder is not in a git repository.`,
    "Import it in a clone of the repository that it came from.",
  );

async function stageFiles(
  runtime: SandboxRuntime,
  stage: StagedImport,
  unpacked: Unpacked,
  files: Files,
  folder: string,
) {
  const { repository } = stage;
  const { name, blobs, paths } = unpacked;
  const user = Git.in(folder, runtime.caller.env);
  const quarantine = repository.gitDir ? new Quarantine(user, repository.gitDir, unpacked.folder, name) : undefined;
  await checkNestedPacks(paths, name);
  const bundle = paths.get(members.commits);
  if (bundle) await quarantine?.take(bundle);
  if (quarantine && files.base) await checkHas(quarantine.git, [files.base], name);
  const base = quarantine && files.base ? await readBase(quarantine.git, files.base) : emptyBase;

  using lines = unpacked.open(members.checkpoints);
  const pristine = await pristineCheck(base, stage, user, folder);
  const { ids, commits, nested } = await stageCheckpoints(stage, lines, { commit: files.base, base, blobs, pristine });
  if (pristine.unverified.size > 0) {
    const unverified = listSome(Array.from(pristine.unverified, toText));
    runtime.caller.notify(
      `It calls these untouched, but they count as changed unless your git filters made them so: ${unverified}.`,
    );
  }
  const checkpointId = named(name, ids, files.checkpoint);
  if (quarantine) await checkHas(quarantine.git, commits, name);
  else if (commits.size > 0) throw needsRepository(name);
  const baseBranch = quarantine ? await branchToLandOn(runtime.caller, user, files.baseBranch) : null;

  const sandbox: SessionPlan["sandbox"] = async ({ branch, ...place }) => {
    await quarantine?.release(repository, commits);
    crashPoint("import_pinned");
    const source = {
      repository,
      userFolder: folder,
      commit: files.base,
      baseBranch,
      branch: quarantine ? branch : null,
    };
    // The new sandbox counts as a fork of one that is not in this store, and the model is told as much.
    const record = { ...(await planSandbox(runtime, place, [source])).record, checkpointId, sourceId: newId() };
    await takeNested(new Sandbox(runtime, record).main, nested, paths);
    return { record };
  };
  return { checkpoints: ids, blueprint: { sandbox } };
}

/** The branch that the session started from if this clone has it, and otherwise the branch that is checked out. */
async function branchToLandOn(caller: Caller, user: Git, theirs: string | null): Promise<string | null> {
  const isPlain = theirs !== null && isOneLine(theirs) && theirs.length < 1000;
  if (isPlain && (await hasBranch(user, theirs))) return theirs;
  const ours = await currentBranch(user);
  if (isPlain && ours)
    caller.notify(`It started from ${theirs}, which is no branch here, so a merge lands on ${ours}.`);
  return ours;
}
