// The files that a commit or a pull request changes, as its message lists them.
import { toText } from "../../../core/files.ts";
import type { Secrets } from "../../../core/secrets/masking.ts";
import { plural } from "../../../core/text/text.ts";
import type { Git } from "../../../sandbox/git/git.ts";

const kinds = ["Added", "Changed", "Renamed", "Deleted"] as const;
type Kind = (typeof kinds)[number];

const kindOfStatus: Readonly<Record<string, Kind>> = { A: "Added", R: "Renamed", D: "Deleted" };
const verbs: Readonly<Record<Kind, string>> = { Added: "Add", Changed: "Update", Renamed: "Rename", Deleted: "Delete" };

const maxListedPerKind = 20;
const maxNameChars = 90;

export interface ChangedFile {
  readonly kind: Kind;
  /** Masked and quoted. A renamed file has its old name and its new one. */
  readonly names: readonly string[];
}

export async function changedFiles(git: Git, from: string, to: string, secrets: Secrets): Promise<ChangedFile[]> {
  const args = ["diff-tree", "-r", "-z", "--name-status", "--find-renames", "--ignore-submodules=none", from, to];
  const fields = (await git.fields(args)).values();
  const nextName = () => quotedName(secrets.mask(toText(fields.next().value ?? "")));
  return Array.from(fields, (status) => {
    const kind = kindOfStatus[status.charAt(0)] ?? "Changed";
    return { kind, names: kind === "Renamed" ? [nextName(), nextName()] : [nextName()] };
  });
}

/** What would end a line or a code span, or what a forge acts on: `#1`, `!1`, `GH-1`, `@name`, `<b>` and `[skip ci]`. */
const active = /[\p{C}\p{Zl}\p{Zp}"\\`#<]|!(?=\d)|(?<=\bgh)-(?=\d)|(?<![a-z\d])@|\[(?=[^\]]* )/giu;

/**
 * Quotes an odd name as git does, with octal escapes. A code span would not be enough: forges act on commit messages,
 * which are not Markdown, and a squash makes one of a pull request's description.
 */
export function quotedName(path: string): string {
  const characters = [...path];
  const name = characters.length > maxNameChars ? `…${characters.slice(1 - maxNameChars).join("")}` : path;
  const escaped = name.replace(active, (character) =>
    Array.from(Buffer.from(character), (byte) => `\\${byte.toString(8).padStart(3, "0")}`).join(""),
  );
  return escaped === name ? name : `"${escaped}"`;
}

/** A paragraph for each kind of change. `show` marks a name up. */
export function listByKind(files: readonly ChangedFile[], show = (name: string) => name): string {
  const paragraphs = kinds.flatMap((kind) => {
    const all = files.filter((file) => file.kind === kind);
    const lines = all.slice(0, maxListedPerKind).map(({ names }) => names.map(show).join(" -> "));
    if (all.length > lines.length) lines.push(`and ${plural(all.length - lines.length, "more file")}`);
    return lines.length > 0 ? `${kind}:\n${lines.map((line) => `- ${line}`).join("\n")}` : [];
  });
  return paragraphs.join("\n\n");
}

/** A title for work that nobody has put into words, such as "Add a.ts and b.ts". It is empty if there are no files. */
export function titleOfFiles(files: readonly ChangedFile[]): string {
  const [first] = files;
  if (!first) return "";
  const verb = verbs[files.every(({ kind }) => kind === first.kind) ? first.kind : "Changed"];
  const named = files.length <= 2 && `${verb} ${files.map(({ names }) => names.join(" to ")).join(" and ")}`;
  return named && named.length <= 72 ? named : `${verb} ${plural(files.length, "file")}`;
}
