import type { ToolCall } from "../../core/entries.ts";
import { getString, tryParseJson } from "../../core/text/json.ts";
import { clip, listSome } from "../../core/text/text.ts";

const maxTitleChars = 2000;

/** The argument that says most about a call, for each of the two agents' own tools. */
const mainArguments: Readonly<Record<string, string>> = {
  Agent: "description",
  Bash: "command",
  Edit: "file_path",
  Glob: "pattern",
  Grep: "pattern",
  Read: "file_path",
  WebFetch: "url",
  WebSearch: "query",
  Write: "file_path",
  exec: "input",
  exec_command: "cmd",
};

/** What people are shown of a call, in place of its JSON. Paths in `folder` are given from there. */
export function titleOfCall({ name, input }: ToolCall, folder: string): string | undefined {
  const args = tryParseJson(input);
  const patched = name === "apply_patch" && getString(args, "input")?.match(/(?<=^\*\*\* \w+ File: ).+/gm);
  const title = patched
    ? listSome(patched)
    : Object.hasOwn(mainArguments, name) && getString(args, mainArguments[name] ?? "");
  return title ? clip(title.replaceAll(`${folder}/`, ""), maxTitleChars) : undefined;
}
