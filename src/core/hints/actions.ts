// Every next step that a hint can name. Each surface words all of them, in a `Wording` of its own.

/** What follows `offshoot` in each action's command. A value that is empty is not known, and is left out. */
export const commands = {
  start: () => ["run", '"…"'],
  prompt: (session?: string, text = "…") => ["run", session && `--session ${session}`, `"${text}"`],
  resume: (session?: string) => ["resume", session],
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
  startWorker: () => ["worker"],
};

/** Each option's flag, after a command that takes it. */
export const flags = {
  here: ["run", "--here"],
  base: ["run", "--base"],
  withChanges: ["run", "--with-changes"],
  model: ["run", "--model"],
  agent: ["run", "--agent"],
  network: ["run", "--network"],
  noExtension: ["run", "--no-extension"],
  maxTurns: ["run", "--max-turns"],
  maxCost: ["run", "--max-cost"],
  attach: ["run", "--attach"],
  steer: ["run", "--steer"],
  at: ["fork", "--at"],
  before: ["fork", "--before"],
  force: ["rewind", "--force"],
  overwrite: ["rewind", "--force"],
  undo: ["rewind", "--undo"],
  message: ["merge", "-m"],
  squash: ["merge", "--squash"],
  noCommit: ["merge", "--no-commit"],
  noVerify: ["merge", "--no-verify"],
  allowMarkers: ["merge", "--allow-markers"],
  allowSecrets: ["merge", "--allow-secrets"],
  from: ["race", "--from SESSION"],
  check: ["race", '--check "npm test"'],
  markdown: ["export", "--format markdown"],
  keepSecrets: ["export", "--keep-secrets"],
  dir: ["mcp", "--dir FOLDER"],
} as const;

export type ActionName = keyof typeof commands;
export type OptionName = keyof typeof flags;
export type ValuesOf<Name extends ActionName> = Parameters<(typeof commands)[Name]>;

/** How one surface names each action and option. Null means that it has no way of its own, so it gets the command. */
export type Wording = {
  readonly [Name in ActionName]: string | null | ((...values: ValuesOf<Name>) => string | null);
} & Readonly<Record<OptionName, string | null>>;

/** The part of a `Wording` for what a surface cannot do itself. */
export const asCommands = <Name extends keyof Wording>(...names: Name[]) =>
  Object.fromEntries(names.map((name) => [name, null])) as Record<Name, null>;
