// What the test knows. Every line that anyone writes is unique, so a line says who may land it or take it away.
import type { Files } from "./world.ts";

/** A session's files at one moment, and what a merge of them may do. Never changed, so that versions can share it. */
export interface Moment {
  readonly files: Files;
  readonly work: Files;
  /** Unknown after Offshoot has committed for a session that has no folder. */
  readonly git?: { head: string; branch: string; hasStash: boolean; unmerged: string[]; inProgress?: string };
  /** Lines that a merge may add: the session wrote them or kept them in a conflict, and has not landed them. */
  readonly wrote: readonly string[];
  /** Lines that a merge may take away. */
  readonly removed: readonly string[];
  /** Lines that a merge must take away: the session edited them out, and has not moved in its history since. */
  readonly deleted: readonly string[];
  /** Lines that a merge of this session has given to the user, if only staged. */
  readonly gave: readonly string[];
  /** The files that `--no-commit` has staged. One that it deleted is undefined. */
  readonly staged: Files;
  /** For each conflict that nobody has touched: what the file then held, and what main had there. */
  readonly conflicts: Record<string, { text?: string; theirs?: string }>;
}

export interface Session {
  readonly name: string;
  folder: string;
  now: Moment;
  /** The moments that have an entry. */
  readonly versions: (Moment & { entry: string })[];
  /** What `rewind --undo` would bring back. */
  beforeRewind?: Moment;
  /** The last edit by hand, until its entry has been looked for. */
  byHand?: Moment;
  /** The last commit that the agent made itself, which it may amend. */
  ownCommit?: string;
  /** A merge was refused, so a sync is likely to come next. */
  isBehind?: boolean;
  isRemoved?: boolean;
}

export const createModel = () => ({
  steps: 0,
  lines: 0,
  names: 0,
  sessions: [] as Session[],
  /** As `readUser` last gave it. */
  user: undefined,
  /** Every line that has been on main, or in the user's index. */
  userHasHad: new Set<string>(),
  amendedCommits: new Set<string>(),
});

export const firstMoment = (folder): Moment => ({
  ...folder,
  wrote: [],
  removed: [],
  deleted: [],
  gave: [],
  staged: {},
  conflicts: {},
});

export const splitLines = (text = "") => text.split("\n").slice(0, -1);
export const linesOf = (files: Files) => Object.values(files).flatMap((text) => splitLines(text));
export const without = (lines: readonly string[], others: readonly string[]) =>
  lines.filter((line) => !others.includes(line));

export const isMarker = (line: string) => /^([<=>|])\1{6}/.test(line);
export const isUsers = (line: string) => line.startsWith("user");

/** A NUL makes git take the file for binary. */
export const newLine = (model, author: string, path: string) =>
  `${author} ${++model.lines}${path === "picture" ? "\0" : ""}`;

/** The session's lines that the user has never had, and that would be lost with its files. */
export const unlanded = (model, { work }: Moment) =>
  linesOf(work).filter((line) => /^(agent|hand) /.test(line) && !model.userHasHad.has(line));

/**
 * After a step of the session's own: the agent's, or a person's in its folder. The kinds differ in what they answer for.
 * - `edit` changes files and nothing else, and `commit` may also stage them.
 * - `move` goes elsewhere in the history, and `reset` also answers for the older lines that come back.
 * - `pull` brings in main's changes, none of which become the session's.
 */
export function afterOwnStep(model, before: Moment, folder, kind: string): Moment {
  const [had, has] = [linesOf(before.work), linesOf(folder.work)];
  const [appeared, vanished] = [without(has, had), without(had, has)];
  const written = kind === "reset" ? appeared : without(unlanded(model, folder), had);
  // A sparse checkout takes back a deletion that is not staged, which makes a copy of a file that was moved.
  const isDoubled = (line) => has.indexOf(line) !== has.lastIndexOf(line);
  const copied = kind === "move" ? has.filter(isDoubled) : [];

  const isUntouched = ([path, { text }]) =>
    folder.files[path] === text && (kind === "edit" || folder.git.unmerged.includes(path));
  const conflicts = Object.entries(before.conflicts);
  const settled = conflicts.filter((conflict) => !isUntouched(conflict)).map(([, sides]) => sides);
  const kept = settled.flatMap(({ text }) => splitLines(text));
  const overruled = settled.flatMap(({ theirs }) => splitLines(theirs));
  const isInPlace = (kind === "edit" || kind === "commit") && !before.git.inProgress && conflicts.length === 0;
  return {
    ...before,
    ...folder,
    wrote: [...before.wrote, ...written, ...copied, ...kept],
    removed: [...before.removed, ...(kind === "pull" ? [] : vanished), ...overruled],
    deleted: isInPlace ? [...before.deleted, ...vanished] : [],
    conflicts: {
      ...Object.fromEntries(conflicts.filter(isUntouched)),
      ...conflictsIn(model, folder, without(folder.git.unmerged, before.git.unmerged)),
    },
  };
}

export const afterSync = (model, before: Moment, folder, conflicts: string[]): Moment => ({
  ...before,
  ...folder,
  conflicts: conflictsIn(model, folder, [...conflicts, ...folder.git.unmerged]),
});

/** Only by taking its own side does a session answer for undoing what main did. */
export function afterResolve(before: Moment, folder, paths: string[], take: string): Moment {
  const overruled = take === "session" ? paths.map((path) => before.conflicts[path]) : [];
  const vanished = without(linesOf(before.work), linesOf(folder.work));
  // A file that the session moved onto one of main's stays deleted at its old place, whichever side is taken.
  const moved = without(
    vanished,
    paths.flatMap((path) => splitLines(before.conflicts[path].theirs)),
  );
  return {
    ...before,
    ...folder,
    wrote: [...before.wrote, ...overruled.flatMap(({ text }) => splitLines(text))],
    removed: [
      ...before.removed,
      ...(take === "session" ? vanished : moved),
      ...overruled.flatMap(({ theirs }) => splitLines(theirs)),
    ],
    deleted: [],
    conflicts: Object.fromEntries(Object.entries(before.conflicts).filter(([path]) => !paths.includes(path))),
  };
}

const conflictsIn = ({ user }, { files }, paths: string[]) =>
  Object.fromEntries(paths.map((path) => [path, { text: files[path], theirs: user.main[path] }]));

/** A merge comes after the entry whose files it staged, and still counts after a rewind to just those files. */
export function afterRewind(before: Moment, moment: Moment): Moment {
  const isSame = Object.entries(before.staged).every(([path, text]) => moment.work[path] === text);
  return isSame ? { ...moment, staged: { ...moment.staged, ...before.staged } } : moment;
}

/** What has landed is the user's from then on, to keep or to amend away. What is only staged may be landed again. */
export function afterLanding(before: Moment, { from, to, isStaged }): Moment {
  const gave = [...before.gave, ...without(linesOf(to), linesOf(from))];
  if (!isStaged) return { ...before, gave, wrote: without(before.wrote, linesOf(to)), deleted: [] };
  const changed = Object.keys({ ...from, ...to }).filter((path) => from[path] !== to[path]);
  return {
    ...before,
    gave,
    staged: { ...before.staged, ...Object.fromEntries(changed.map((path) => [path, to[path]])) },
  };
}
