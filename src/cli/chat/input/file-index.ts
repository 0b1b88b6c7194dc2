const mostMatches = 50;

interface Indexed {
  readonly path: string;
  readonly lower: string;
  /** Where the last part of the path starts. */
  readonly nameAt: number;
}

/** Paths and their folders, for completion. A search is one pass, which scores and sorts nothing. */
export class FileIndex {
  /** Shortest first, which is the order among matches that are equally good. */
  readonly #all: Indexed[];
  #last: { readonly typed: string; readonly found: string[] } | undefined;

  constructor(files: readonly string[]) {
    const folders = new Set<string>();
    for (const file of files)
      for (let folder = folderOf(file); folder && !folders.has(folder); folder = folderOf(folder)) folders.add(folder);
    this.#all = [...folders, ...files]
      .sort((a, b) => a.length - b.length)
      .map((path) => {
        const lower = comparable(path);
        return { path, lower, nameAt: folderOf(lower).length };
      });
  }

  /** The best matches first. A folder ends in a slash. */
  find(typed: string): readonly string[] {
    if (this.#last?.typed !== typed) this.#last = { typed, found: this.#search(typed.replace(/^\.\//, "")) };
    return this.#last.found;
  }

  #search(typed: string): string[] {
    const query = comparable(typed);
    const ranks: string[][] = [];
    for (const each of this.#all) {
      const rank = each.path === typed ? 0 : rankOf(each, query);
      if (rank === undefined) continue;
      ranks[rank] ??= [];
      if (ranks[rank].length < mostMatches) ranks[rank].push(each.path);
    }
    return ranks.flat().slice(0, mostMatches);
  }
}

const folderOf = (path: string): string => path.slice(0, path.lastIndexOf("/", path.length - 2) + 1);

/** macOS spells accents as separate characters in file names, and keyboards do not. */
const comparable = (text: string): string => text.normalize("NFC").toLowerCase();

function rankOf({ lower, nameAt }: Indexed, query: string): number | undefined {
  if (!hasInOrder(lower, query, 0)) return undefined;
  // What is directly in the folder that has been typed comes first, as in a shell.
  if (lower.startsWith(query) && nameAt <= query.length) return 1;
  if (lower.startsWith(query, nameAt)) return 2;
  if (lower.includes(query, nameAt)) return 3;
  if (lower.includes(query)) return 4;
  return hasInOrder(lower, query, nameAt) ? 5 : 6;
}

function hasInOrder(text: string, query: string, from: number): boolean {
  let at = from;
  for (let index = 0; index < query.length; index++) {
    at = text.indexOf(query.charAt(index), at) + 1;
    if (at === 0) return false;
  }
  return true;
}
