// The user's repository and the sessions' folders, read with plain file reads and git, and none of the code under test.
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { runScript } from "../support/shells.ts";

/** Text by path. */
export type Files = Record<string, string>;

export const ignoredPath = "notes.log";

export function worldIn(scratch: string) {
  const root = join(scratch, "world");
  const script = join(root, "script.yaml");
  const env = {
    PATH: process.env.PATH,
    HOME: join(root, "user"),
    LC_ALL: "C",
    GIT_CONFIG_NOSYSTEM: "1",
    OFFSHOOT_HOME: join(root, "offshoot"),
    OFFSHOOT_MODEL: `script/${script}`,
    OFFSHOOT_OVERLAP: "off",
  };
  return { scratch, root, repo: join(root, "repo"), script, env };
}

/** Commits get their times from the step's number, so that their ids and their order are the same in every run. */
export function setClock({ env }, step: number) {
  env.GIT_AUTHOR_DATE = env.GIT_COMMITTER_DATE = `${1_700_000_000 + step * 60} +0000`;
}

export async function resetWorld(world, files: Files) {
  await output(world, "/", `rm -rf "${world.root}"`);
  writeFiles(world.root, {
    "user/.gitconfig": "[user]\nname = Test\nemail = test@localhost\n[maintenance]\nauto = false\n",
    "script.yaml": '["Done."]',
  });
  writeFiles(world.repo, { ...files, ".gitignore": "*.log\n" });
  await output(world, world.repo, "git init -q --template= -b main && git add -A && git commit -qm First");
}

export function writeFiles(folder: string, files: Files) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

/** What a script prints. It may exit with one of the codes in `allow`. */
export async function output({ env }, cwd: string, script: string, allow = [0]) {
  const { code, stdout, stderr } = await runScript(script, { cwd, env: { ...env, GIT_OPTIONAL_LOCKS: "0" } });
  if (!allow.includes(code)) throw new Error(`${script} failed: ${stderr}${stdout}`);
  return String(stdout);
}

const textAt = (...path: string[]) => (existsSync(join(...path)) ? readFileSync(join(...path), "utf8") : undefined);

function pathsIn(folder: string, prefix = ""): string[] {
  return readdirSync(join(folder, prefix), { withFileTypes: true }).flatMap((entry) => {
    if (entry.name === ".git") return [];
    return entry.isDirectory() ? pathsIn(folder, `${prefix}${entry.name}/`) : [prefix + entry.name];
  });
}

const filesIn = (folder: string): Files =>
  Object.fromEntries(pathsIn(folder).map((path) => [path, readFileSync(join(folder, path), "utf8")]));

/** The files of a commit, or with `--cached` of the index. No file here is empty, so one search gives them all. */
async function filesInGit(world, cwd: string, source: string): Promise<Files> {
  const found = await output(world, cwd, `exec git grep --threads=1 --text -e '' ${source}`, [0, 1]);
  const files = {};
  for (const [, path, line] of found.matchAll(/^(?:[0-9a-f]{40}:)?([^:]+):(.*\n)/gm))
    files[path] = (files[path] ?? "") + line;
  return files;
}

/** All that is the user's. Git is asked only about what has changed since `before`. */
export async function readUser(world, before?) {
  const gitDir = join(world.repo, ".git");
  const stamps = pathsIn(gitDir).map((path) => {
    const { size, mtimeMs } = statSync(join(gitDir, path), { throwIfNoEntry: false }) ?? {};
    return `${path} ${size} ${mtimeMs}`;
  });
  const packed = textAt(gitDir, "packed-refs") ?? "";
  const commitAt = (ref) => textAt(gitDir, ref)?.trim() ?? packed.match(new RegExp(`^(\\w+) ${ref}$`, "m"))?.[1];
  const branch = textAt(gitDir, "HEAD").trim().replace("ref: refs/heads/", "");
  const tips = { main: commitAt("refs/heads/main"), side: commitAt("refs/heads/side") };
  const trees = { ...before?.trees };
  for (const tip of [tips.main, tips[branch]]) trees[tip] ??= await filesInGit(world, world.repo, tip);
  const indexBytes = readFileSync(join(gitDir, "index"), "latin1");
  return {
    ...{ branch, tips, trees, indexBytes },
    gitStamp: stamps.join("\n"),
    config: textAt(gitDir, "config"),
    stash: [commitAt("refs/stash"), textAt(gitDir, "logs/refs/stash")],
    main: trees[tips.main],
    head: trees[tips[branch]],
    index: indexBytes === before?.indexBytes ? before.index : await filesInGit(world, world.repo, "--cached"),
    files: filesIn(world.repo),
  };
}

/** A session's folder. `work` is what git would commit: no ignored file, but those that a sparse checkout hides. */
export async function readFolder(world, folder: string) {
  const gitDir = resolve(folder, textAt(folder, ".git").replace("gitdir:", "").trim());
  const files = filesIn(folder);
  const { [ignoredPath]: _, ...work } = files;
  if (existsSync(join(gitDir, "info/sparse-checkout"))) {
    const index = await filesInGit(world, folder, "--cached");
    for (const [, path] of (await output(world, folder, "exec git ls-files -t")).matchAll(/^S (.+)$/gm))
      work[path] ??= index[path];
  }
  const status = await output(world, folder, "exec git status --porcelain=v2 --branch --show-stash --no-renames");
  const git = {
    head: status.match(/^# branch.oid (.+)$/m)[1],
    // A fork's own branch has another name.
    branch: status.match(/^# branch.head (.+)$/m)[1].replace(/^session\/.*/, "own"),
    hasStash: status.includes("# stash"),
    changes: status.match(/^[^#].*$/gm) ?? [],
    unmerged: Array.from(status.matchAll(/^u .* (\S+)$/gm), ([, path]) => path),
    inProgress: ["merge", "rebase"].find((_, at) => existsSync(join(gitDir, ["MERGE_HEAD", "rebase-merge"][at]))),
  };
  return { files, work, git };
}

export const hasFolder = ({ folder }) => existsSync(join(folder, ".git"));
