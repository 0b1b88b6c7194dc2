import { ancestorsOf, type BytePath, type Change, type Node } from "../../core/files.ts";
import { isGitName, problemWithName } from "../../core/plain-paths.ts";
import type { Base } from "../../sandbox/checkpoints/tree.ts";

/** What is wrong with putting `node` at `path`. Only the mark of a nested repository may be at a `.git`. */
export function problemWithChange([path, node]: Change): string | undefined {
  const problem = problemWithName(path);
  if (problem) return problem;
  const names = path.split("/");
  const isNested = names.length > 1 && names.at(-1) === ".git" && (!node || node.kind === "repository");
  if ((isNested ? names.slice(0, -1) : names).some(isGitName)) return "reaches into a git directory";
  return node?.kind === "repository" && !isNested ? "is no place for a repository" : undefined;
}

/** Follows a chain of checkpoints, to find any path that would be written through a symbolic link. */
export class LinkWatch {
  readonly #kinds = new Map<BytePath, Node["kind"]>();
  /** For each path, how many lie below it. */
  readonly #below = new Map<BytePath, number>();

  constructor(base: Base) {
    for (const change of base.nodes) this.#apply(change);
  }

  /** Applies one checkpoint's changes, and gives a link that now has something below it. */
  linkWithContents(changes: readonly Change[]): BytePath | undefined {
    for (const change of changes) this.#apply(change);
    const isCrossed = (path: BytePath) => this.#kinds.get(path) === "link" && (this.#below.get(path) ?? 0) > 0;
    for (const [path] of changes) {
      const link = [...ancestorsOf(path), path].find(isCrossed);
      if (link !== undefined) return link;
    }
    return undefined;
  }

  #apply([path, node]: Change): void {
    const isWritten = node && node.kind !== "ignored";
    const growth = Number(Boolean(isWritten)) - Number(this.#kinds.has(path));
    if (isWritten) this.#kinds.set(path, node.kind);
    else this.#kinds.delete(path);
    for (const above of growth === 0 ? [] : ancestorsOf(path))
      this.#below.set(above, (this.#below.get(above) ?? 0) + growth);
  }
}
