// Models call our tools with the arguments that they learned for other agents' tools of the same names.
import { isObject, tryParseJson } from "../text/json.ts";

type Arguments = Record<string, unknown>;

const path = ["filepath", "file", "filename", "absolutepath", "targetfile"];
const folder = ["dir", "dirpath", "directory", "folder", "targetdirectory", "searchpath"];
const replacement = {
  old_text: ["oldstring", "oldstr", "old", "search"],
  new_text: ["newstring", "newstr", "new", "replace"],
  replace_all: ["allowmultiple"],
};

/** For each tool, its arguments and their other names, in lower case and without `-` or `_`. */
const otherNames: Readonly<Record<string, Readonly<Record<string, readonly string[]>>>> = {
  bash: { command: ["cmd", "script"], timeout: ["timeoutseconds"], background: ["runinbackground", "isbackground"] },
  read: { path, offset: ["startline"], limit: ["maxlines"] },
  write: { path, content: ["contents", "filetext", "text"] },
  edit: { path, ...replacement, edits: ["replacements"] },
  grep: {
    pattern: ["query", "regex"],
    path: [...path, ...folder],
    glob: ["include", "includepattern", "filepattern"],
    ignore_case: ["i", "caseinsensitive"],
    context: ["c", "contextlines"],
    before: ["b", "beforecontext"],
    after: ["a", "aftercontext"],
    names_only: ["l", "fileswithmatches", "filesonly"],
    limit: ["headlimit", "maxresults", "maxmatches"],
  },
  glob: { pattern: ["glob", "globpattern"], path: folder },
  skill: { name: ["skill", "skillname"] },
};

/** Arguments that differ from ours in more than their names. Each gives nothing for a value that we cannot honour. */
const conversions: Readonly<Record<string, (value: unknown) => Arguments | undefined>> = {
  "bash timeoutms": (value) => (Number(value) > 0 ? { timeout: Number(value) / 1000 } : undefined),
  "grep outputmode": (value) =>
    value === "content" ? {} : value === "files_with_matches" ? { names_only: true } : undefined,
  "grep casesensitive": (value) =>
    /^(true|false)$/.test(`${value}`) ? { ignore_case: `${value}` === "false" } : undefined,
  // Matches always come with their line numbers.
  "grep n": (value) => (`${value}` === "true" ? {} : undefined),
};

const plain = (key: string): string => key.toLowerCase().replace(/[-_]/g, "");

/** A built-in tool's arguments under their own names. What has no such name, or would take another's place, stays. */
export function usualArguments(tool: string, given: Arguments): Arguments {
  const names = Object.hasOwn(otherNames, tool) ? otherNames[tool] : undefined;
  if (!names) return given;
  const usual = renamed(given, names, tool);
  const edits = opened(usual.edits);
  if (tool !== "edit" || !(Array.isArray(edits) || isObject(edits))) return usual;
  return {
    ...usual,
    edits: [edits]
      .flat()
      .map(opened)
      .map((each) => (isObject(each) ? renamed(each, replacement, tool) : each)),
  };
}

/** Edits may come as JSON in a string. They are opened here, so that an approval shows each one that will be made. */
const opened = (value: unknown): unknown => (typeof value === "string" ? opened(tryParseJson(value)) : value);

function renamed(given: Arguments, names: Readonly<Record<string, readonly string[]>>, tool: string): Arguments {
  const usual = new Map(Object.entries(given).filter(([key]) => Object.hasOwn(names, key)));
  for (const [key, value] of Object.entries(given)) {
    if (Object.hasOwn(names, key) || value === null) continue;
    const name = Object.keys(names).find((own) => [plain(own), ...(names[own] ?? [])].includes(plain(key)));
    const meant = Object.entries(
      (name ? { [name]: value } : conversions[`${tool} ${plain(key)}`]?.(value)) ?? { [key]: value },
    );
    const clashes = meant.some(([own, each]) => (usual.get(own) ?? each) !== each);
    for (const [own, each] of clashes ? [[key, value] as const] : meant) usual.set(own, each);
  }
  return Object.fromEntries(usual);
}

export interface Replacement {
  readonly old_text: string;
  readonly new_text: string;
  readonly replace_all?: unknown;
}

/** What stands above one of several replacements, where a call is shown. */
export const editHeading = (index: number, replaceAll: unknown): string =>
  `edit ${index + 1}${/^true$/i.test(`${replaceAll}`) ? ", at every match" : ""}`;

/** The replacements that a call of `edit` asks for, in order, given its usual arguments. Malformed ones are left out. */
export function replacementsIn(args: Arguments): Replacement[] {
  const listed: unknown[] = Array.isArray(args.edits) ? args.edits : [];
  // Some models fill in every argument, and leave empty those that they do not mean.
  const all = listed.length > 0 && !args.old_text && !args.new_text ? listed : [args, ...listed];
  return all
    .filter(isObject)
    .flatMap(({ old_text, new_text, replace_all }) =>
      typeof old_text === "string" && typeof new_text === "string"
        ? { old_text, new_text, replace_all: replace_all ?? args.replace_all }
        : [],
    );
}
