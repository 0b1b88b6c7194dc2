// Changed files as a tree, in the order in which both the tree and the diff show them.

export interface TreeRow<File> {
  /** The whole path; a folder's ends in a slash. */
  readonly path: string;
  readonly name: string;
  readonly depth: number;
  readonly file?: File;
}

interface Folder<File> {
  readonly folders: Map<string, Folder<File>>;
  readonly files: Map<string, File>;
}

const byName = new Intl.Collator("en", { numeric: true });
const sorted = <Value>(map: Map<string, Value>) => [...map].sort(([a], [b]) => byName.compare(a, b));

/** Folders come first, and a folder that holds only another shares its row. */
export function treeRows<File extends { readonly path: string }>(files: readonly File[]): TreeRow<File>[] {
  const empty = (): Folder<File> => ({ folders: new Map(), files: new Map() });
  const root = empty();
  for (const file of files) {
    const names = file.path.split("/");
    let folder = root;
    for (const name of names.slice(0, -1)) {
      const inner = folder.folders.get(name) ?? empty();
      folder.folders.set(name, inner);
      folder = inner;
    }
    folder.files.set(names.at(-1) ?? "", file);
  }

  const rows: TreeRow<File>[] = [];
  function addFolder(name: string, folder: Folder<File>, above: string, depth: number): void {
    const [only] = folder.files.size === 0 && folder.folders.size === 1 ? folder.folders : [];
    if (only) addFolder(`${name}/${only[0]}`, only[1], above, depth);
    else {
      rows.push({ path: `${above}${name}/`, name, depth });
      addContents(folder, `${above}${name}/`, depth + 1);
    }
  }
  function addContents(folder: Folder<File>, path: string, depth: number): void {
    for (const [name, inner] of sorted(folder.folders)) addFolder(name, inner, path, depth);
    for (const [name, file] of sorted(folder.files)) rows.push({ path: file.path, name, depth, file });
  }
  addContents(root, "", 0);
  return rows;
}
