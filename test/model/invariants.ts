// What must hold after every step. None of it asks Offshoot what it meant to do.
import { createHash } from "node:crypto";
import { inspect, isDeepStrictEqual } from "node:util";
import { runScript } from "../support/shells.ts";
import { isMarker, isUsers, linesOf, type Moment, unlanded, without } from "./model.ts";
import { storedVersions } from "./offshoot.ts";
import { type Files, output } from "./world.ts";

/** `rule` names the invariant. Failures with the same rule count as the same when a sequence is shrunk. */
export class Violation extends Error {
  constructor(
    readonly rule: string,
    detail: string,
  ) {
    super(`${rule}: ${detail}`);
  }
}

const show = (value) => inspect(value, { depth: 4, breakLength: Infinity });

function checkNone(rule: string, offenders: readonly unknown[]) {
  if (offenders.length > 0) throw new Violation(rule, show(offenders));
}

/** Compares two records, and shows only the keys in which they differ. */
export function checkSame(rule: string, actual, expected) {
  const keys = Object.keys({ ...actual, ...expected }).filter((key) => !isDeepStrictEqual(actual[key], expected[key]));
  checkNone(
    rule,
    keys.map((key) => ({ [key]: actual[key], expected: expected[key] })),
  );
}

const objectOf = (text: string) => createHash("sha1").update(`blob ${text.length}\0${text}`).digest("hex");

/** The files as `storedVersions` would give them. */
const asStored = (files: Files, stored) =>
  Object.fromEntries(
    Object.entries(files).map(([path, text]) => [path, stored[path]?.object ? { object: objectOf(text) } : text]),
  );

export async function entryWithFiles(world, name: string, entries, files: Files) {
  const versions = entries.toReversed().map((entry) => ({ ...entry, entry: entry.id }));
  for await (const { version, stored } of storedVersions(world, [{ name, versions }]))
    if (isDeepStrictEqual(stored, asStored(files, stored))) return version;
  throw new Violation("an edit by hand has no entry", show(files));
}

export async function checkVersionsReachable(world, model) {
  const rule = "a checkpointed version cannot be reached";
  const sessions = model.sessions.filter(({ isRemoved, versions }) => !isRemoved && versions.length > 0);
  if (sessions.length === 0) return;
  try {
    for await (const { version, stored } of storedVersions(world, sessions))
      checkSame(rule, stored, asStored(version.files, stored));
  } catch (error) {
    throw error instanceof Violation ? error : new Violation(rule, error.message);
  }
}

export function checkFolderIs(folder, { files, work, git }: Moment) {
  checkSame("a session's folder has the wrong files", folder.files, files);
  checkSame("a session's sparse checkout hides the wrong files", folder.work, work);
  if (git) checkSame("a session's folder has the wrong git state", folder.git, git);
}

export async function checkFsck({ repo, env }) {
  // Each of the two settings saves a process, which would check a cache that only git's own gc writes.
  const fsck = "exec git -c core.commitGraph=false -c core.multiPackIndex=false fsck --no-dangling";
  const { code, stdout, stderr } = await runScript(fsck, { cwd: repo, env });
  if (code !== 0 || stdout.length + stderr.length > 0) throw new Violation("git fsck fails", `${stdout}${stderr}`);
}

const usersOwn = ({ branch, tips, stash, config }) => ({ branch, side: tips.side, stash, config });

export function checkUserUntouched(before, after) {
  const rule = "the user's repository changed without a merge";
  checkSame(rule, { ...usersOwn(after), main: after.tips.main }, { ...usersOwn(before), main: before.tips.main });
  checkSame(rule, after.index, before.index);
  checkSame(rule, after.files, before.files);
}

/**
 * Across a merge, what the user had changed stays as it was, and all else follows what was committed or staged. A file
 * that is just as an earlier merge of the session `staged` it is not the user's work, and may do either.
 */
export function checkUncommittedWorkIntact(before, after, staged: Files) {
  checkSame("a merge changed what is the user's own", usersOwn(after), usersOwn(before));
  const hasMoved = after.tips.main !== before.tips.main;
  const landed = (path) => (hasMoved || after.index[path] === before.index[path] ? after.head : after.index)[path];
  const isReplaced = (path) =>
    path in staged &&
    [before.index, before.files].every((files) => files[path] === staged[path]) &&
    after.index[path] !== staged[path];
  for (const place of ["index", "files"]) {
    const paths = Object.keys({ ...before.head, ...after.head, ...before[place], ...after.index });
    const expected = (path) =>
      before[place][path] === before.head[path] || isReplaced(path) ? landed(path) : before[place][path];
    const rule = `a merge did not keep the user's ${place}`;
    checkSame(rule, after[place], Object.fromEntries(paths.map((path) => [path, expected(path)])));
  }
}

/** A merge that turned `from` into `to` changed only what the session changed. */
export function checkOnlyOwnChanges(session: Moment, from: Files, to: Files) {
  const [had, has, work] = [linesOf(from), linesOf(to), linesOf(session.work)];
  const [added, removed] = [without(has, had), without(had, has)];
  checkNone("a merge landed a conflict marker", added.filter(isMarker));
  checkNone("a merge landed an unsettled conflict", Object.keys(session.conflicts));
  if (session.git?.inProgress === "rebase") throw new Violation("a merge landed half of a rebase", show(added));
  checkNone(
    "a merge added what the session did not write",
    added.filter((line) => !session.wrote.includes(line) || !work.includes(line)),
  );
  checkNone(
    "a merge removed what the session did not remove",
    removed.filter((line) => !session.removed.includes(line) || work.includes(line)),
  );
  checkNone(
    "a merge made or deleted a file that the session did not",
    Object.keys({ ...from, ...to }).filter(
      (path) => path in to !== path in from && path in to !== path in session.work,
    ),
  );
}

/** A merge that says it is done has left none of the session's changes out. */
export function checkAllChangesLanded(model, session: Moment, to: Files, { isStaged }) {
  checkNone("a merge left out what the session wrote", without(unlanded(model, session), linesOf(to)));
  if (isStaged) return;
  // A line that came to main through another session, such as a fork, is not this one's to take back.
  const deleted = without(session.deleted, linesOf(session.work)).filter(
    (line) => isUsers(line) || session.gave.includes(line),
  );
  checkNone(
    "a merge kept what the session deleted",
    deleted.filter((line) => linesOf(to).includes(line)),
  );
}

export async function checkHistory(world, model, before, after) {
  const history = (await output(world, world.repo, `exec git rev-list ${after.tips.main}`)).split("\n");
  checkNone("a merge dropped a commit of main", without([before.tips.main], history));
  checkNone(
    "a merge brought back a commit that the user amended away",
    history.filter((commit) => model.amendedCommits.has(commit)),
  );
}

export const checkKeptWork = (model, before: Moment, folder) =>
  checkNone("a sync or a resolve lost the session's work", without(unlanded(model, before), linesOf(folder.work)));

export const checkNothingUnmerged = (model, session: Moment) =>
  checkNone("rm took unmerged work without --force", unlanded(model, session));
