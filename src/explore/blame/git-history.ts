// What git says of a file's past: the commit that added each line, and every commit that changed the file.
import { type BytePath, toText } from "../../core/files.ts";
import type { Git } from "../../sandbox/git/git.ts";
import { authorshipFormat } from "../../sessions/authorship/head-moves.ts";
import type { Text, Texts } from "../../sessions/authorship/texts.ts";

/** A line as the commit that added it has it, counted from 0. */
export interface AddedLine {
  readonly commit: string;
  readonly path: BytePath;
  readonly line: number;
}

export interface GitBlame {
  readonly lines: readonly AddedLine[];
  /** The names that the file had in those commits, and just before them. */
  readonly names: readonly BytePath[];
  /** The commits among those in which the file was new. */
  readonly starts: readonly Start[];
}

export type Start = Pick<FileChange, "commit" | "path" | "madeAt">;

export async function gitBlame(git: Git, texts: Texts, commit: string, path: BytePath): Promise<GitBlame> {
  // Git gives a `textconv` program the file as the filters write it, which is the form that checkpoints have.
  const { isFiltered, driver } = await texts.attributesOf(path);
  const config = isFiltered ? [`diff.${driver}.textconv=cat`, `diff.${driver}.cachetextconv=false`] : [];
  // Skipping the revisions that the user ignores would match lines by resemblance.
  const options = [
    "--incremental",
    "--no-ignore-revs-file",
    "--indent-heuristic",
    `--${isFiltered ? "" : "no-"}textconv`,
  ];
  const { stdout } = await git.with({ config }).run(["blame", ...options, commit, "--", toText(path)]);

  const [lines, names] = [[] as AddedLine[], new Set([path])];
  const starts: Start[] = [];
  // Git gives a commit's time only with its first hunk, and `previous` only if a parent has the file.
  let [header, newAt] = [[] as string[], undefined as number | undefined];
  for (const [, hunk, key, name = ""] of stdout.toString("latin1").matchAll(blameFields)) {
    if (hunk) [header, newAt] = [hunk.split(" "), undefined];
    else if (key === "committer-time") newAt = latestAt(name);
    else names.add(unquoted(name));
    if (key?.startsWith("previous")) newAt = undefined;
    // The file's name is the last field of a hunk.
    if (key !== "filename") continue;
    const [id = "", from, to, count] = header;
    if (newAt) starts.push({ commit: id, path: unquoted(name), madeAt: newAt });
    for (let offset = 0; offset < Number(count); offset++)
      lines[Number(to) - 1 + offset] = { commit: id, path: unquoted(name), line: Number(from) - 1 + offset };
  }
  return { lines, names: [...names], starts };
}

/** Git's times are whole seconds. */
const latestAt = (seconds = ""): number => Number(seconds) * 1000 + 999;

const blameFields = /(?<=^|\n)(?:([0-9a-f]{40,} \d+ \d+ \d+)|(committer-time|filename|previous \w+) ([^\n]*))/g;

const escapes: Readonly<Record<string, string>> = { a: "\x07", b: "\b", f: "\f", n: "\n", r: "\r", t: "\t", v: "\v" };

/** Git quotes a name that holds a control character, a quote or a backslash, as C does. */
const unquoted = (name: string): BytePath =>
  name.startsWith('"')
    ? name
        .slice(1, -1)
        .replace(/\\(?:([0-7]{3})|(.))/g, (_, octal: string | undefined, char: string) =>
          octal ? String.fromCharCode(Number.parseInt(octal, 8)) : (escapes[char] ?? char),
        )
    : name;

/** What one commit did to one file. */
export interface FileChange {
  readonly commit: string;
  readonly authorship?: string;
  /** The pull request that it is a squash of, by the number with which forges end such a commit's subject. */
  readonly pullNumber?: number;
  /** The latest that it can have been made, in Unix milliseconds. */
  readonly madeAt: number;
  readonly path: BytePath;
  /** Its new content: a blob's id, or the text itself where that is not committed. */
  readonly after: string | Text;
  readonly before?: { readonly blob: string; readonly path: BytePath };
}

export interface FileHistory {
  /** Each commit that touched the file, with the nearest such commits before it. Parents come first. */
  readonly parents: ReadonlyMap<string, readonly string[]>;
  /** In the same order. A merge commit has none. */
  readonly changes: readonly FileChange[];
  /** What the commits did that only a reflog still leads to, such as those from before a rebase. */
  readonly drafts?: readonly FileChange[];
}

export async function fileHistory(
  git: Git,
  revisions: readonly string[],
  names: readonly BytePath[],
): Promise<FileHistory> {
  const format = `--format=%x01%H %P%x01${authorshipFormat}%x01%ct%x01%s`;
  const order = ["--topo-order", "--reverse", "--parents", "--no-follow", "--no-show-signature", "--no-notes"];
  const raw = ["--raw", "--root", "--no-abbrev", "--find-renames", "--no-color", "-z"];
  const literal = git.with({ env: { GIT_LITERAL_PATHSPECS: "1" } });
  const fields = (
    await literal.fields(["log", ...order, ...raw, format, ...revisions, "--", ...names.map(toText)])
  ).values();

  const [parents, changes] = [new Map<string, string[]>(), [] as FileChange[]];
  let current: Omit<FileChange, "path" | "after"> = { commit: "", madeAt: 0 };
  for (const field of fields) {
    if (field.startsWith("\x01")) {
      const [, ids = "", authorship = "", seconds] = field.split("\x01");
      const [id = "", ...earlier] = ids.trim().split(" ");
      parents.set(id, earlier);
      const pullNumber = Number(field.match(/ \([#!](\d+)\)$/)?.[1]) || undefined;
      current = { commit: id, authorship, pullNumber, madeAt: latestAt(seconds) };
      continue;
    }
    const [, , blob = "", after = "", status = ""] = field.split(" ");
    const from: BytePath = fields.next().value ?? "";
    const path = status.startsWith("R") ? (fields.next().value ?? "") : from;
    const before = status === "A" ? undefined : { blob, path: from };
    if (status !== "D") changes.push({ ...current, path, after, before });
  }
  return { parents, changes };
}
