// Selects the user's ignored paths that a new session gets. Secrets and data are copied only if the user names them.
import { writeFileSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { ancestorsOf, type BytePath, isWithin, nameOf, parentOf, toBytePath } from "../../../core/files.ts";
import { ignoredAmong } from "../../checkpoints/capture/ignore-rules.ts";
import type { Checkout } from "../../git/checkout.ts";
import { Git } from "../../git/git.ts";
import { isEnvironment } from "../../local/classes.ts";
import { statInside } from "../../system/disk.ts";
import { ownFolders } from "../../system/location.ts";
import { importedMarkdown } from "./imported-markdown.ts";

/** These names count at any depth. */
const dependencies =
  /^(node_modules|bower_components|jspm_packages|__pypackages__|Pods|.+\.egg-info|\.pnp\.(cjs|loader\.mjs|data\.json))$/;
export const isDependencyFolder = (path: BytePath): boolean => dependencies.test(nameOf(path));

const instructions = /^((AGENTS|CLAUDE|GEMINI)(\.local|\.override)?\.md|\.cursorrules)$/;
const mainInstructions = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];

/** Folders with ambiguous names, each with the files beside it that show it to hold dependencies. */
const besideManifests: Readonly<Record<string, readonly string[]>> = {
  vendor: ["composer.json", "go.mod", "Gemfile"],
  deps: ["mix.exs"],
};

/** Paths from the top of the folder. Their parents hold settings and tokens too, so only these parts are copied. */
const innerPaths = [
  ...["cache", "unplugged", "install-state.gz"].map((name) => `.yarn/${name}`),
  ...["CLAUDE.md", "skills", "commands", "agents", "rules"].map((name) => `.claude/${name}`),
  ...[".agents", ".codex", ".offshoot"].map((folder) => `${folder}/skills`),
  ...[".cursor/rules", ".github/copilot-instructions.md", ".husky", "vendor/bundle"],
];

/** `checkout` is the user's own folder, and `ignored` its outermost ignored paths. No result lies inside another. */
export async function neededToRun(checkout: Checkout, ignored: ReadonlySet<BytePath>): Promise<BytePath[]> {
  const { folder, runtime } = checkout;
  const git = Git.in(folder, runtime.caller.env);
  const has = (path: BytePath) => statInside(folder, path) !== undefined;
  const beside = (path: BytePath, name: string) => has(parentOf(path) ? `${parentOf(path)}/${name}` : name);
  const isNeeded = (path: BytePath) =>
    isDependencyFolder(path) ||
    instructions.test(nameOf(path)) ||
    (Object.hasOwn(besideManifests, nameOf(path)) &&
      besideManifests[nameOf(path)]?.some((name) => beside(path, name))) ||
    isEnvironment((name) => has(`${path}/${name}`));

  const parts = new Set([...innerPaths, ...(await hookFolder(git, folder))]);
  const importers = [...mainInstructions, ...[...ignored].filter((path) => instructions.test(nameOf(path)))];
  const wanted = new Set([
    ...importedMarkdown(folder, importers).filter((path) => isWithin(ignored, path)),
    ...[...ignored].filter((path) => isNeeded(path) || isWithin(parts, path)),
    ...[...parts].filter((path) => isWithin(ignored, path) && has(path)),
    ...(await included(checkout, git)),
  ]);
  const ours = new Set(ownFolders(runtime).map((own) => toBytePath(relative(folder, own))));
  return [...wanted].filter((path) => !ancestorsOf(path).some((above) => wanted.has(above)) && !isWithin(ours, path));
}

async function hookFolder(git: Git, folder: string): Promise<BytePath[]> {
  // The last `core.hooksPath` is the one with which `Git` turns hooks off.
  const paths = (await git.maybe(["config", "--get-all", "--type=path", "core.hooksPath"]))?.split("\n") ?? [];
  const inside = paths.slice(-2, -1).map((path) => relative(folder, resolve(folder, path)));
  return inside.filter((path) => path && !path.startsWith("..")).map(toBytePath);
}

/** The ignored paths that `.worktreeinclude` names. */
async function included(checkout: Checkout, git: Git): Promise<BytePath[]> {
  if (!checkout.record.includeRules) return [];
  using scratch = checkout.scratch();
  const rules = join(scratch.path, "rules");
  writeFileSync(rules, checkout.record.includeRules);
  const list = ["ls-files", "-z", "--others", "--ignored", "--directory", `--exclude-from=${rules}`];
  const paths = (await git.fields(list)).map((path) => path.replace(/\/$/, ""));
  // Git also lists a folder that matches no rule itself, if all that it holds does.
  const parents = new Set(paths.flatMap(ancestorsOf));
  const innermost = paths.filter((path) => !parents.has(path));
  return await ignoredAmong(git, innermost);
}
