import { relative, resolve } from "node:path";
import { usualArguments } from "../../core/calls/argument-names.ts";
import { callsOf, type Entry } from "../../core/entries.ts";
import { isObject, tryParseJson } from "../../core/text/json.ts";

const maxWordsOfCommand = 200;

/** The paths, from the sandbox's `folder`, that the calls in `entries` named or changed. Some may not exist. */
export function pathsTouchedIn(entries: readonly Entry[], folder: string): string[] {
  const named = entries.flatMap((entry) => {
    if (entry.kind === "tool_result") return entry.changed;
    return entry.kind === "assistant" ? callsOf(entry).flatMap(({ name, input }) => pathsIn(name, input)) : [];
  });
  const paths = named.map((path) => relative(folder, resolve(folder, path)));
  return [...new Set(paths)].filter((path) => path && !/^\.\.(\/|$)/.test(path));
}

/** Any word of a command may be a path, as in `cat web/app.js` or `cd web && npm test`. */
function pathsIn(tool: string, input: string): string[] {
  const given = tryParseJson(input);
  const { path, command } = isObject(given) ? usualArguments(tool, given) : {};
  if (typeof path === "string") return [path];
  if (tool !== "bash" || typeof command !== "string") return [];
  const words = Array.from(
    command.matchAll(/"([^"\n]*)"|'([^'\n]*)'|[^\s"'`;&|<>()=]+/g),
    ([word, double, single]) => double ?? single ?? word,
  );
  return words.slice(0, maxWordsOfCommand).filter((word) => word.length < 1024);
}
