import type { Stats } from "node:fs";
import { readdir, readlink, realpath, stat } from "node:fs/promises";
import { basename, dirname, isAbsolute, join, normalize, relative, resolve } from "node:path";
import { systemCode } from "../../core/errors.ts";
import { isInside } from "../../core/paths.ts";
import { closest } from "../../core/text/suggest.ts";
import { commandFiles, namesForModel } from "../../exec/commands/files.ts";
import type { SandboxAccess } from "../../sandbox/access.ts";
import { credentialAt, howToAllow } from "../../sandbox/secrets/credentials.ts";
import { lookAlike } from "./look-alike.ts";

/** A path that a tool may use. */
export interface ResolvedPath {
  /** The absolute path, with no symlink in it. The path need not exist. */
  readonly real: string;
  /** The path as the model is shown it. */
  readonly name: string;
  readonly isLog?: boolean;
  readonly isOutside?: boolean;
}

const maxSymlinks = 40;
const outputVariable = /^\$(?:OFFSHOOT_OUTPUT\b|\{OFFSHOOT_OUTPUT\})/;

const outsidePrefix = /^(?:~|\$(?:HOME|TMPDIR)|\$\{(?:HOME|TMPDIR)\})(?=\/|$)/;

type Folder = Pick<SandboxAccess, "folder"> & Partial<Pick<SandboxAccess, "checkouts" | "credentials">>;

/** Where `path` leads. Throws if that is outside the sandbox, or hidden. */
export async function locate(sandbox: Folder, path: string): Promise<ResolvedPath> {
  const { folder } = sandbox;
  if (path.includes("\0")) throw new Error("A path cannot hold a NUL character.");
  if (outputVariable.test(path)) {
    throw new Error(
      "$OFFSHOOT_OUTPUT holds only commands' logs. Give one, as $OFFSHOOT_OUTPUT/ID.log, to read or grep.",
    );
  }
  const written = resolve(folder, path);
  const real = await follow(written, maxSymlinks);
  if (isInside(folder, real) && !/^~(\/|$)/.test(path)) {
    const name = relative(folder, isInside(folder, written) ? written : real) || ".";
    const hidden = sandbox.credentials && credentialAt(await sandbox.credentials(), real);
    if (hidden) throw new Error(`${name} holds the user's credentials, and is hidden. ${howToAllow([hidden.name])}`);
    return { real, name };
  }
  const what = isInside(folder, real) || !isInside(folder, written) ? "is" : "leads through a symlink to a place";
  throw new Error(`That path ${what} outside the sandbox. Give a path inside its folder, relative to it.`);
}

/** Like `locate`, but also accepts a command's log and what may be read outside, and throws unless the path exists. */
export async function locateToRead(sandbox: SandboxAccess, path: string): Promise<ResolvedPath & { stats: Stats }> {
  const expanded = path.replace(outputVariable, () => sandbox.outputFolder);
  const id = /^([A-Za-z0-9]+)\.log$/.exec(basename(expanded))?.[1];
  if (id === undefined || dirname(expanded) !== sandbox.outputFolder)
    return existing(await locateAnywhere(sandbox, path));
  await sandbox.recallOutput(id);
  return existing({ real: commandFiles(sandbox.outputFolder, id).log, name: namesForModel(id).log, isLog: true });
}

async function locateAnywhere(sandbox: SandboxAccess, given: string): Promise<ResolvedPath> {
  if (given.includes("\0") || outputVariable.test(given)) return locate(sandbox, given);
  const [prefix] = outsidePrefix.exec(given) ?? [];
  const start = prefix && (await sandbox.outside())[prefix.includes("TMPDIR") ? "temporary" : "home"];
  const asked = resolve(sandbox.folder, start ? start + given.slice(prefix.length) : given);
  const written = lookAlike(isInside(sandbox.folder, asked) ? asked : (await sandbox.outside()).onHost(asked));
  const real = await follow(written, maxSymlinks);
  if (isInside(sandbox.folder, real)) return locate(sandbox, written);
  const refusal = (await sandbox.outside()).refusalAt(real);
  const what = isInside(sandbox.folder, written) ? "leads through a symlink to a place" : "is";
  if (refusal) throw new Error(`That path ${what} ${refusal}`);
  const name = isInside(sandbox.folder, written) ? relative(sandbox.folder, written) : normalize(given);
  return { real, name, isOutside: true };
}

/** `path`, or else the path in the sandbox that looks the same. */
export const asOnDisk = ({ folder }: Folder, path: string): string => {
  const written = resolve(folder, path);
  return lookAlike(written) === written ? path : lookAlike(written);
};

export async function locateToWrite(sandbox: Folder, path: string): Promise<ResolvedPath> {
  const target = await locate(sandbox, path);
  // Some file systems ignore case.
  if ([target.name, relative(sandbox.folder, target.real)].some((name) => /(^|\/)\.git(\/|$)/i.test(name))) {
    throw new Error(`${target.name} belongs to git, and cannot be written. Use git commands.`);
  }
  if (sandbox.checkouts && !sandbox.checkouts.some(({ dir }) => isInside(join(sandbox.folder, dir), target.real))) {
    const dirs = sandbox.checkouts.map(({ dir }) => `${dir}/`).join(", ");
    throw new Error(
      `${target.name} is in none of the checkouts, so it would not be kept. Write inside one of: ${dirs}`,
    );
  }
  if (path.endsWith("/")) throw new Error(`${target.name}/ names a folder. Give the path of a file.`);
  return target;
}

export async function existing(target: ResolvedPath): Promise<ResolvedPath & { stats: Stats }> {
  const stats = await statIfThere(target.real);
  if (stats) return { ...target, stats };
  if (target.isLog) throw new Error(`${target.name} was not kept. Run the command again if you need its output.`);
  const likely = closest(basename(target.real), await readdir(dirname(target.real)).catch(() => []));
  const hint = likely ? `Did you mean ${join(dirname(target.name), likely)}?` : "Look for it with glob.";
  throw new Error(`${target.name} does not exist. ${hint}`);
}

export function requireFile(name: string, stats: Stats): void {
  if (stats.isDirectory()) throw new Error(`${name} is a folder. Give the path of a file.`);
  if (!stats.isFile()) throw new Error(`${name} is a pipe, a socket or a device, not a regular file.`);
}

export const statIfThere = (path: string): Promise<Stats | undefined> => stat(path).catch(ignoreMissing);

/** Like `realpath`, for a path whose end is not there yet, or is a symlink to something that is not. */
async function follow(path: string, linksLeft: number): Promise<string> {
  const real = await realpath(path).catch(ignoreMissing);
  if (real !== undefined) return real;
  const parent = await follow(dirname(path), linksLeft);
  const last = join(parent, basename(path));
  const link = await readlink(last).catch(() => undefined);
  if (link === undefined) return last;
  if (linksLeft === 0) throw new Error("That path leads through a loop of symlinks.");
  // Not `resolve`: a `..` after a symlink goes up from where that leads.
  return follow(isAbsolute(link) ? link : `${parent}/${link}`, linksLeft - 1);
}

function ignoreMissing(error: unknown): undefined {
  if (systemCode(error) === "ENOENT") return undefined;
  throw error;
}
