// Reads and changes folders with none of the code under test.

import { createHash } from "node:crypto";
import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { runSync } from "../support/shells.ts";

/** `path` has one character for each byte, so that it can be any name. */
export const onDisk = (root, path) => Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, "latin1")]);

/** Every path in a folder but for `.git`, with its kind, its mode and its content. */
export function snapshot(root, folder = "") {
  const found = {};
  for (const name of readdirSync(onDisk(root, folder), "latin1").filter((name) => name !== ".git")) {
    const path = folder + name;
    const stat = lstatSync(onDisk(root, path));
    const mode = (stat.mode & 0o7777).toString(8);
    if (stat.isDirectory()) Object.assign(found, { [path]: `folder ${mode}` }, snapshot(root, `${path}/`));
    else if (stat.isSymbolicLink()) found[path] = `link ${readlinkSync(onDisk(root, path), "latin1")}`;
    else found[path] = stat.isFile() ? `file ${mode} ${contentOf(readFileSync(onDisk(root, path)))}` : "special";
  }
  return found;
}

const contentOf = (bytes) =>
  bytes.length < 100 ? bytes.toString("latin1") : createHash("sha1").update(bytes).digest("hex");

/** Runs a script in a folder, as a person would by hand, and gives what it prints. */
export const shell = (world, cwd, script) => runSync("sh", ["-ec", script], { cwd, env: world.env }).trimEnd();

/** All that is the user's in their repository. */
export const userState = (world) => ({
  files: snapshot(world.repo),
  head: world.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"),
  index: world.git("ls-files", "--stage"),
  stash: world.git("stash", "list", "--format=%H"),
  config: world.git("config", "--local", "--list"),
  branches: world.git("for-each-ref", "--format=%(refname) %(objectname)", "refs/heads/*", "refs/tags"),
});

export const filesIn = (world, commit) => world.git("ls-tree", "-r", "--name-only", commit).split("\n");

export const gitLocks = (world) =>
  readdirSync(world.root, { recursive: true }).filter((path) => /(^|\/)\.?git\/.*\.lock$/.test(path));

/** Commits a submodule `lib` that holds the file `l`. */
export function addSubmodule(world) {
  shell(world, world.root, "git init -q lib; cd lib; echo 0 > l; git add l; git commit -qm Library");
  world.git("submodule", "--quiet", "add", `${world.root}/lib`, "lib");
  world.commit({});
}

/** The modification time of each file in a folder but for `.git`, in whole microseconds, which is how they are stored. */
export const timesIn = (root) =>
  Object.fromEntries(
    Object.entries(snapshot(root))
      .filter(([, what]) => what.startsWith("file"))
      .map(([path]) => [path, Math.round(lstatSync(onDisk(root, path)).mtimeMs * 1000)]),
  );
