// What a call is about to do, where its arguments do not say. Gemini CLI sends none, so an approval that rested on them
// would be for any change to the file.
import type { ToolCallContent } from "@agentclientprotocol/sdk";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";

type Diff = Extract<ToolCallContent, { type: "diff" }>;

/** Past this many changed lines, finding the shortest diff is slow. */
const maxEditLength = 2000;

/** The changes as one unified diff, without those that `args` already spell out. */
export function diffOf(content: readonly ToolCallContent[], args: Record<string, unknown> = {}): string | undefined {
  if ("diff" in args) return undefined;
  const given = JSON.stringify(args);
  const isGiven = ({ oldText, newText }: Diff) => given.includes(JSON.stringify(newText || oldText || null));
  const diffs = content.flatMap((each) => (each.type === "diff" && !isGiven(each) ? each : []));
  return diffs.map(patchOf).join("") || undefined;
}

function patchOf({ path, oldText, newText }: Diff): string {
  const between = (from: string, to: string) =>
    createTwoFilesPatch(path, path, from, to, undefined, undefined, {
      context: 3,
      headerOptions: FILE_HEADERS_ONLY,
      maxEditLength,
    });
  const marked = (sign: string, text: string) =>
    text
      .split("\n")
      .map((line) => `${sign}${line}\n`)
      .join("");
  return (
    between(oldText ?? "", newText) ?? `--- ${path}\n+++ ${path}\n${marked("-", oldText ?? "")}${marked("+", newText)}`
  );
}

/** The words that come with the call, such as a command's folder, or the arguments of an MCP server's tool. */
export const detailsOf = (content: readonly ToolCallContent[]): string | undefined =>
  content
    .flatMap((each) => (each.type === "content" && each.content.type === "text" ? each.content.text : []))
    .join("\n") || undefined;

/** Gemini CLI has the whole command as the title, and its folder as the details. Other agents' titles may be a summary. */
export const isTitledByCommand = (toolCallId: string, details = ""): boolean =>
  toolCallId.startsWith("run_shell_command") && /^\[(current working directory|in) /.test(details);
