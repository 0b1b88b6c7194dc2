// Anchors a comment in the version of a file that the reviewer saw, and finds its lines in any later one.
import { badInput } from "../../core/errors.ts";
import { clip, plural } from "../../core/text/text.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Git } from "../../sandbox/git/git.ts";
import { hasObject } from "../../sandbox/git/objects.ts";
import { LineDiff } from "../../sessions/authorship/line-diff.ts";
import { type Text, textOf } from "../../sessions/authorship/texts.ts";
import { rangesOfWork, type WorkRange } from "../../sessions/work/diff.ts";
import { hasCheckpoint } from "../../sessions/work/reviewed.ts";
import type { Anchor, Comment } from "../../store/board/task-comments.ts";
import { followLines, type Span } from "./follow-lines.ts";

export type Lines = Pick<Comment, "path" | "side" | "line" | "startLine">;

/** Where a comment is now. */
export interface Place extends Lines {
  /** The lines have been changed or removed, so the numbers are still those that the reviewer saw. */
  readonly outdated: boolean;
  /** The lines that now stand where those of an outdated comment were. */
  readonly replacement?: Pick<Lines, "line" | "startLine"> & { readonly text: string };
}

/** A replacement that has so many more lines is a rewrite of much else too, and says nothing about the comment's. */
const maxLinesGained = 40;

type FileText = Text & { readonly lines: readonly string[] };

/** The work of one checkpoint, as comments see it. It asks git about each file and each pair of trees once. */
export class CommentedWork {
  readonly #sandbox: Sandbox;
  readonly #checkpointId: string;
  readonly #ranges: readonly WorkRange[];
  readonly #lineDiff: LineDiff;
  readonly #texts = new Map<string, Promise<FileText | undefined>>();
  readonly #changes = new Map<string, Promise<Map<string, string>>>();
  readonly #trees = new Map<string, Promise<boolean>>();

  constructor(sandbox: Sandbox, checkpointId: string, ranges: readonly WorkRange[]) {
    this.#sandbox = sandbox;
    this.#checkpointId = checkpointId;
    this.#ranges = ranges;
    this.#lineDiff = new LineDiff(sandbox.runtime.caller.env);
  }

  static async at(sandbox: Sandbox, checkpointId = sandbox.record.checkpointId): Promise<CommentedWork> {
    return new CommentedWork(sandbox, checkpointId, await rangesOfWork(sandbox, checkpointId));
  }

  /** The text of some lines of the diff, and their anchor. Refuses lines that it does not have. */
  async quote(lines: Lines): Promise<{ quote: string; anchor: Anchor }> {
    const { path, side, line } = lines;
    const range = this.#rangeOf(path);
    const changes = range ? await this.#changedPaths(range.git, range.from, range.to) : [];
    const [oldPath] = [...changes].findLast(([, newPath]) => newPath === path) ?? [];
    const file = range && oldPath && (side === "old" ? { tree: range.from, path: oldPath } : { tree: range.to, path });
    const text = file && (await this.#read(range.git, file.tree, file.path));
    const hint = "Comment on a line of the task's diff.";
    if (!file || !text)
      throw badInput(`The ${side} side of the diff has no file '${clip(path, 200)}' with text of up to 4 MiB.`, hint);
    if (line > text.lineCount)
      throw badInput(`The ${side} side of ${path} has ${plural(text.lineCount, "line")}, so no line ${line}.`, hint);
    return { quote: textIn(text, spanOf(lines)), anchor: { checkpointId: this.#checkpointId, ...file } };
  }

  async #placeOf(comment: Comment): Promise<Place> {
    const { path, side, line, startLine, anchor } = comment;
    const lost = { path, side, line, startLine, outdated: true };
    const range = this.#rangeOf(path);
    if (!range) return lost;
    const { git, from, to } = range;
    const tree = side === "old" ? from : to;
    const span = spanOf(comment);
    if (!anchor || !(await this.#hasTree(git, anchor))) {
      const text = await this.#read(git, tree, path);
      return { ...lost, outdated: !text || textIn(text, span) !== comment.quote.replaceAll("\r", "") };
    }

    const ownPath = (await this.#changedPaths(git, anchor.tree, tree)).get(anchor.path);
    const pathOnSide = ownPath ?? anchor.path;
    // The diff lists both sides of a renamed file under its new name.
    const listed = (side === "old" && (await this.#changedPaths(git, from, to)).get(pathOnSide)) || pathOnSide;
    const unmoved = { ...lost, path: listed };
    if (!ownPath) return { ...unmoved, outdated: false };
    const [before, after] = [await this.#read(git, anchor.tree, anchor.path), await this.#read(git, tree, ownPath)];
    const now =
      before && after && followLines(before.lines, after.lines, await this.#lineDiff.align(before, after), span);
    if (!now) return unmoved;
    if (now.isIntact) return { ...unmoved, ...numbersOf(now), outdated: false };
    const size = now.end - now.start;
    if (size === 0 || size > span.end - span.start + maxLinesGained) return unmoved;
    return { ...unmoved, replacement: { ...numbersOf(now), text: textIn(after, now) } };
  }

  /** One after another, since a task can have a thousand comments and each may start git. */
  async place(comments: readonly Comment[]): Promise<(Comment & { readonly place: Place })[]> {
    const placed = [];
    for (const comment of comments) placed.push({ ...comment, place: await this.#placeOf(comment) });
    return placed;
  }

  #rangeOf(path: string): WorkRange | undefined {
    return this.#ranges.find(({ work: { checkout } }) => path.startsWith(checkout.prefix));
  }

  /** No ref keeps an anchor's tree, so it may have to be written again from its checkpoint. */
  #hasTree(git: Git, { tree, checkpointId }: Anchor): Promise<boolean> {
    return once(this.#trees, tree, async () => {
      if (await hasObject(git, tree)) return true;
      if (await hasCheckpoint(this.#sandbox, checkpointId)) await rangesOfWork(this.#sandbox, checkpointId);
      return hasObject(git, tree);
    });
  }

  /** Maps each path that differs between two trees to its later name, which is its own unless it was renamed. */
  #changedPaths(git: Git, from: string, to: string): Promise<Map<string, string>> {
    return once(this.#changes, `${from} ${to}`, async () => {
      const output = await git.text(["diff-tree", "-r", "-z", "--name-status", "--find-renames", from, to]);
      const changes = output.matchAll(/R\d+\0([^\0]*)\0([^\0]*)\0|[A-Z]\0([^\0]*)\0/g);
      return new Map(Array.from(changes, ([, before, after, path = ""]) => [before ?? path, after ?? path]));
    });
  }

  #read(git: Git, tree: string, path: string): Promise<FileText | undefined> {
    return once(this.#texts, `${tree}:${path}`, async () => {
      const { code, stdout } = await git.run(["cat-file", "blob", `${tree}:${path}`], { allow: "any" });
      const text = code === 0 ? textOf(stdout) : undefined;
      return text && { ...text, lines: Buffer.from(text.content, "latin1").toString().split("\n").slice(0, -1) };
    });
  }
}

function once<Value>(cache: Map<string, Value>, key: string, make: () => Value): Value {
  const value = cache.get(key) ?? make();
  cache.set(key, value);
  return value;
}

const spanOf = ({ line, startLine }: Lines): Span => ({ start: (startLine ?? line) - 1, end: line });
const numbersOf = ({ start, end }: Span) => ({ line: end, startLine: start + 1 < end ? start + 1 : null });
const textIn = ({ lines }: FileText, { start, end }: Span) => lines.slice(start, end).join("\n");
