/** How much of a folder checkpoints take. Past a limit, the largest path is skipped from then on. */
export interface FileLimits {
  /** The largest file that is stored. */
  readonly fileBytes: number;
  /** The size of all of a folder's local files together. */
  readonly localBytes: number;
  /** The number of a folder's local paths. */
  readonly localPaths: number;
  /** What the history of one sandbox may add to the store. */
  readonly historyBytes: number;
  /** How much of a folder's local files goes in the database, smallest first. The rest is kept in the home. */
  readonly databaseBytes: number;
}

/** What the config says about a repository's files. */
export interface FileSettings {
  /** Gitignore patterns for ignored paths that are never checkpointed, rewound or deleted. A later one wins. */
  readonly exclude: readonly string[];
  readonly limits: FileLimits;
  /** Credential files and folders that agents may read, absolute or from `~/`. Only the user's own config sets it. */
  readonly allowRead: readonly string[];
}

const mebibyte = 1024 ** 2;
const gibibyte = 1024 ** 3;

export const defaultFileSettings: FileSettings = {
  exclude: [],
  allowRead: [],
  limits: {
    fileBytes: gibibyte,
    localBytes: 10 * gibibyte,
    localPaths: 500_000,
    historyBytes: 20 * gibibyte,
    databaseBytes: 32 * mebibyte,
  },
};
