// Every next step that a hint can name. Each surface words them in a `Wording` of its own.

/** What follows `offshoot` in each action's command. A value that is empty is not known, and is left out. */
export const commands = {
  start: () => ["run", '"…"'],
  prompt: (session?: string, text = "…") => ["run", session && `--session ${session}`, `"${text}"`],
  resume: (session?: string) => ["resume", session],
  claude: (session?: string) => ["claude", session && `--session ${session}`],
  codex: (session?: string) => ["codex", session && `--session ${session}`],
  resumeRace: (race: string) => ["resume", race],
  stop: (session: string) => ["stop", session],
  approve: (session: string) => ["approve", session],
  deny: (session: string) => ["deny", session],
  answer: (session: string) => ["answer", session, '"…"'],
  compact: () => ["compact"],
  fork: (session?: string, at?: string) => ["fork", session, at && `--at ${at}`],
  forkAndPrompt: (session: string) => ["fork", session, '"…"'],
  rewind: (session?: string) => ["rewind", session && `${session} --to REF`],
  list: () => ["list"],
  listAll: () => ["list --all"],
  show: (session: string) => ["show", session],
  diff: (session: string) => ["diff", session],
  path: (session?: string) => ["path", session],
  exec: (session?: string, command?: string) => ["exec", session, command && `-- ${command}`],
  commit: (session: string) => ["commit", session],
  merge: (session: string) => ["merge", session],
  sync: (session: string, from?: string) => ["sync", session, from && `--from ${from}`],
  push: (session: string) => ["push", session],
  pullRequest: (session: string) => ["pr", session],
  resolve: (session: string) => ["resolve", session, "PATH --take session|base"],
  forceArchive: (session: string) => ["archive", session, "--force"],
  remove: () => ["rm"],
  forceRemove: (session?: string) => ["rm", session, "--force"],
  undoRemove: (removed: string, name?: string) => ["rm --undo", removed, name && `--name ${name}`],
  listTasks: () => ["task list"],
  startTask: (task: string) => ["task start", task],
  undoRemoveTask: (task: string) => ["task rm --undo", task],
  import: () => ["import"],
  listTranscripts: () => ["import --list"],
  export: () => ["export"],
  gc: () => ["gc"],
  previewGc: () => ["gc --dry-run"],
  listAgents: () => ["agents"],
  trust: () => ["trust"],
  signInToMcp: (server: string, scope?: string) => ["mcp login", server, scope && `--scope ${scope}`],
  startWorker: () => ["worker"],
};

/** Each option's flag, a command that takes that flag, and the field that a program passes instead. */
export const flags = {
  here: { command: "run", flag: "--here", field: "here: true" },
  base: { command: "run", flag: "--base", field: "base" },
  withChanges: { command: "run", flag: "--with-changes", field: "withChanges: true" },
  model: { command: "run", flag: "--model", field: "model" },
  agent: { command: "run", flag: "--agent", field: "agent" },
  network: { command: "run", flag: "--network", field: "network: true" },
  noExtension: { command: "run", flag: "--no-extension" },
  maxTurns: { command: "run", flag: "--max-turns", field: "maxTurns" },
  maxCost: { command: "run", flag: "--max-cost", field: "maxCostUsd" },
  attach: { command: "run", flag: "--attach" },
  steer: { command: "run", flag: "--steer", field: "steer: true" },
  ignoreBlockers: { command: "run", flag: "--ignore-blockers", field: "ignoreBlockers: true" },
  at: { command: "fork", flag: "--at", field: "at" },
  before: { command: "fork", flag: "--before", field: "before" },
  force: { command: "rewind", flag: "--force", field: "force: true" },
  overwrite: { command: "rewind", flag: "--force" },
  undo: { command: "rewind", flag: "--undo", field: "undo: true" },
  message: { command: "merge", flag: "-m", field: "message" },
  squash: { command: "merge", flag: "--squash", field: "squash: true" },
  noCommit: { command: "merge", flag: "--no-commit", field: "commit: false" },
  noVerify: { command: "merge", flag: "--no-verify", field: "verify: false" },
  allowMarkers: { command: "merge", flag: "--allow-markers", field: "allowMarkers: true" },
  allowSecrets: { command: "merge", flag: "--allow-secrets", field: "allowSecrets: true" },
  remote: { command: "push", flag: "--remote", field: "remote" },
  branch: { command: "push", flag: "--branch", field: "branch" },
  fromAnyone: { command: "pr", flag: "--from-anyone", field: "fromAnyone: true" },
  from: { command: "race", flag: "--from SESSION", field: "from" },
  check: { command: "race", flag: '--check "npm test"', field: 'check: "npm test"' },
  markdown: { command: "export", flag: "--format markdown", field: 'format: "markdown"' },
  keepSecrets: { command: "export", flag: "--keep-secrets", field: "keepSecrets: true" },
  dir: { command: "mcp", flag: "--dir FOLDER" },
};

export type ActionName = keyof typeof commands;
export type OptionName = keyof typeof flags;
export type ValuesOf<Name extends ActionName> = Parameters<(typeof commands)[Name]>;

/**
 * How one surface names actions and options. Where it has null or nothing, the reader gets the command. A surface that
 * can do most things is `Required<Wording>`, so that a new action is a type error until it has been given words.
 */
export type Wording = {
  readonly [Name in ActionName]?: string | null | ((...values: ValuesOf<Name>) => string | null);
} & { readonly [Name in OptionName]?: string | null };

/** The part of a `Wording` for what a surface cannot do itself. */
export const asCommands = <Name extends keyof Wording>(...names: Name[]) =>
  Object.fromEntries(names.map((name) => [name, null])) as Record<Name, null>;

/** The options of a `Wording` for programs, each as `word` writes its field. */
export const asFields = (word: (field: string) => string) =>
  Object.fromEntries(
    Object.entries(flags).map(([name, option]) => [name, "field" in option ? word(option.field) : null]),
  ) as Record<OptionName, string | null>;
