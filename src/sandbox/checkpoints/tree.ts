import { type BytePath, type Change, type Leaf, type LocalRoot, type Node, sameNode } from "../../core/files.ts";
import type { TreeUpdate } from "../../store/files/trees.ts";
import type { Git } from "../git/git.ts";

/** A commit's files, as raw blobs with the modes 644 and 755. */
export interface Base {
  readonly nodes: ReadonlyMap<BytePath, Node>;
  /** Git's id for each leaf's content. */
  readonly objects: ReadonlyMap<BytePath, string>;
  /** Each submodule's commit. Its node is an empty folder. */
  readonly gitlinks: ReadonlyMap<BytePath, string>;
}

export const emptyBase: Base = { nodes: new Map(), objects: new Map(), gitlinks: new Map() };

export const gitlinkMode = "160000";
const folder: Node = { kind: "folder", mode: 0o755 };
const leaves: Readonly<Record<string, Leaf>> = {
  "100644": { kind: "file", mode: 0o644, blob: null },
  "100755": { kind: "file", mode: 0o755, blob: null },
  "120000": { kind: "link", mode: 0o777, blob: null },
};

export const gitModeOf = (leaf: Leaf): string =>
  leaf.kind === "link" ? "120000" : leaf.mode & 0o100 ? "100755" : "100644";

export async function readBase(git: Git, commit: string): Promise<Base> {
  const base = { nodes: new Map<BytePath, Node>(), objects: new Map(), gitlinks: new Map() };
  for (const line of await git.fields(["ls-tree", "-r", "-t", "-z", "--full-tree", commit])) {
    const tab = line.indexOf("\t");
    const [mode, id, path] = [line.slice(0, 6), line.slice(line.indexOf(" ", 7) + 1, tab), line.slice(tab + 1)];
    const leaf = leaves[mode];
    base.nodes.set(path, leaf ?? folder);
    if (leaf) base.objects.set(path, id);
    else if (mode === gitlinkMode) base.gitlinks.set(path, id);
  }
  return base;
}

/** A checkout's files at one moment: a base, and what differs from it. Immutable. */
export class Tree {
  readonly base: Base;
  readonly overlay: ReadonlyMap<BytePath, Node | null>;

  constructor(base: Base, overlay: ReadonlyMap<BytePath, Node | null> = new Map()) {
    this.base = base;
    this.overlay = overlay;
  }

  get(path: BytePath): Node | undefined {
    const node = this.overlay.get(path);
    return node === undefined ? this.base.nodes.get(path) : (node ?? undefined);
  }

  *entries(): Generator<[BytePath, Node]> {
    for (const entry of this.base.nodes) if (!this.overlay.has(entry[0])) yield entry;
    for (const [path, node] of this.overlay) if (node) yield [path, node];
  }

  with(changes: Iterable<Change>): Tree {
    let overlay: Map<BytePath, Node | null> | undefined;
    for (const [path, node] of changes) {
      overlay ??= new Map(this.overlay);
      if (sameNode(node, this.base.nodes.get(path))) overlay.delete(path);
      else overlay.set(path, node);
    }
    return overlay ? new Tree(this.base, overlay) : this;
  }

  /** The changes that turn this tree into `other`, which has the same base. A folder comes before its contents. */
  changesTo(other: Tree): Change[] {
    if (other === this) return [];
    const paths = [...new Set([...this.overlay.keys(), ...other.overlay.keys()])];
    const differing = paths.filter((path) => !sameNode(this.get(path), other.get(path)));
    return differing.sort().map((path) => [path, other.get(path) ?? null]);
  }

  /** The updates that turn this overlay into that of `other`. Undefined stands for the base's own node. */
  overlayUpdatesTo(other: Tree): TreeUpdate<Node | null>[] {
    return this.changesTo(other).map(([path]) => [path, other.overlay.get(path)]);
  }

  /** The outermost ignored paths, whether or not their content is stored. */
  ignored(): Set<BytePath> {
    return new Set([...this.pathsOf("ignored"), ...this.localRoots().keys()]);
  }

  localRoots(): Map<BytePath, LocalRoot> {
    const roots = new Map<BytePath, LocalRoot>();
    for (const [path, node] of this.overlay) if (node?.kind === "local") roots.set(path, node);
    return roots;
  }

  /** The `.git` of each nested repository, where that is stored. */
  nestedGits(): Map<BytePath, LocalRoot> {
    const roots = new Map<BytePath, LocalRoot>();
    for (const [path, node] of this.overlay) if (node?.kind === "repository" && node.git) roots.set(path, node.git);
    return roots;
  }

  /** The paths of the nodes of one kind. No base has these kinds, so only the overlay is searched. */
  pathsOf(kind: "ignored" | "repository"): BytePath[] {
    return [...this.overlay].flatMap(([path, node]) => (node?.kind === kind ? [path] : []));
  }
}
