// A local file that holds its own folder's path is stored as a template, and gets the path of the folder that it is
// written to. A placeholder is a NUL, which no text has, and the index of the folder.
import { posix } from "node:path";
import { type BytePath, type LocalLink, parentOf } from "../../core/files.ts";
import { literalPattern } from "../../core/text/text.ts";

/** A checkout's folder, and then the sandbox's if that holds several. Without any, nothing is repointed. */
export type OwnFolders = readonly BytePath[];

export const maxTemplateBytes = 8 * 1024 * 1024;

/** Where installers and build tools write the folder's path. */
const holdsPaths =
  /(^|\/)(\.?bin\/[^/]+|pyvenv\.cfg|__editable__[^/]*|direct_url\.json|\.modules\.yaml|CMakeCache\.txt|CMakeFiles\/.*|Makefile|[^/]*\.(pth|egg-link|cmake|ninja))$/;

/** Undefined if the file is binary, or does not hold any of the folders' paths. */
export function toTemplate(path: BytePath, bytes: Buffer, folders: OwnFolders): Buffer | undefined {
  const outermost = folders.at(-1);
  if (!outermost || !bytes.includes(outermost, 0, "latin1") || bytes.includes(0)) return undefined;
  // In most files, a path as short as `/app` is a route or a word.
  if (outermost.lastIndexOf("/") === 0 && !holdsPaths.test(path)) return undefined;
  const text = bytes.toString("latin1");
  const template = folders.reduce((rest, folder, index) => rest.replace(wholePath(folder), `\0${index}`), text);
  return template === text ? undefined : Buffer.from(template, "latin1");
}

export const fromTemplate = (template: Buffer, folders: OwnFolders): Buffer =>
  Buffer.from(fill(template.toString("latin1"), folders), "latin1");

const fill = (template: string, folders: OwnFolders) =>
  template.replaceAll(/\0(\d)/g, (_, index) => folders[Number(index)] ?? folders[0] ?? "");

/** Matches `folder`, but not as the end of a longer path or the start of a longer name. */
function wholePath(folder: BytePath): RegExp {
  const escaped = literalPattern(folder);
  return new RegExp(`${escaped}(?<!(?:/[\\w.-]+|\\.)${escaped})(?![\\w\\x80-\\xff-]|\\.\\w)`, "g");
}

export function toLink(path: BytePath, target: BytePath, folders: OwnFolders): LocalLink {
  if (target.startsWith("/")) return { type: "link", target: withPlaceholder(target, folders) };
  if (folders.length === 0 || !climbsOut(path, target, folders)) return { type: "link", target };
  // A link that goes out and comes back in by the folder's name means this folder, whatever it is called.
  return { type: "link", target, outside: withPlaceholder(resolveLink(path, target, folders), folders) };
}

/** What the link must hold at `path` in these folders. */
export function targetOf(path: BytePath, { target, outside }: LocalLink, folders: OwnFolders): BytePath {
  const real = outside && fill(outside, folders);
  return real && resolveLink(path, target, folders) !== real ? real : fill(target, folders);
}

function withPlaceholder(absolute: BytePath, folders: OwnFolders): BytePath {
  const index = folders.findIndex((folder) => isUnder(folder, absolute));
  return index < 0 ? absolute : `\0${index}${absolute.slice(folders[index]?.length)}`;
}

const isUnder = (folder: BytePath, path: BytePath) => path === folder || path.startsWith(`${folder}/`);

const resolveLink = (path: BytePath, target: BytePath, [checkout = "/"]: OwnFolders) =>
  posix.resolve(checkout, parentOf(path), target);

function climbsOut(path: BytePath, target: BytePath, folders: OwnFolders): boolean {
  const checkoutDir = posix.relative(folders.at(-1) ?? "", folders[0] ?? "");
  return /^\.\.(\/|$)/.test(posix.join(checkoutDir, parentOf(path), target));
}
