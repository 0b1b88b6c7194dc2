// A conversation for people to read. All that it quotes stays inside a quotation or a block of code of its own.
import { type Attachment, callsOf, type Entry, type ToolCall, textOf } from "../core/entries.ts";
import { replayedArguments } from "../core/repair/json.ts";
import { backticksAround, fenced, formatBytes, listSome, printable } from "../core/text/text.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";

function code(text: string): string {
  const line = printable(text).replace(/\s+/g, " ").trim();
  const ticks = backticksAround(line, 1);
  return ticks.length > 1 || !line ? `${ticks} ${line} ${ticks}` : ticks + line + ticks;
}

const block = (text: string, language = ""): string => fenced(printable(text).trimEnd(), language);

/** Quoted text keeps its own Markdown, but a code fence that it leaves open ends with the quotation. */
const quote = (text: string): string => printable(text).trim().replace(/^/gm, "> ").replace(/^> $/gm, ">");

const plain = (text: string): string =>
  printable(text)
    .replace(/\s+/g, " ")
    .replace(/[\\`*_[\]<>&#!]/g, "\\$&");

export function markdownHeading({ name, title, settings, createdAt }: SessionRecord): string {
  const model = settings.model.startsWith("script/") ? "a scripted model" : code(settings.model);
  const day = new Date(createdAt).toISOString().slice(0, 10);
  return `# ${plain(title || name)}\n\nSession ${code(name)}, begun on ${day}, with ${model}.\n`;
}

export const beginsAsMarkdown = (head: string): boolean => /^# .*\n\nSession `.*`, begun on \d/.test(head);

export function markdownEntry(entry: Entry): string {
  const [heading, ...body] = sectionOf(entry);
  const changed = entry.changed.length > 0 ? `Changed ${listSome(entry.changed.map(code), 50)}.` : "";
  const level = entry.kind === "user" ? "##" : "###";
  return `\n${[`${level} ${entry.seq}. ${heading}`, ...body, changed].filter(Boolean).join("\n\n")}\n`;
}

function sectionOf(entry: Entry): [heading: string, ...body: string[]] {
  const text = textOf(entry);
  const words = text.trim() && quote(text);
  switch (entry.kind) {
    case "user":
      return ["User", words, ...attached(entry.attachments)];
    case "assistant":
      return ["Assistant", words, ...callsOf(entry).flatMap(callOf)];
    case "tool_result": {
      const status = entry.status === "ok" ? "" : ` (${entry.status.replace("_", " ")})`;
      return [`Result of ${code(entry.tool)}${status}`, text.trim() && block(text), ...attached(entry.attachments)];
    }
    case "question":
      return [entry.wants === "approval" ? "Needs approval" : "Question", words];
    case "approval":
      return ["Approval", words];
    case "note":
      return [entry.byHand ? "Edited by hand" : "Note", block(text)];
    case "compaction":
      return [entry.cleared ? "Cleared" : "Compacted for the model", words];
    case "end":
      return [
        "End of the run",
        ...(entry.partialReply ? ["The unfinished reply:", quote(entry.partialReply)] : []),
        words,
      ];
    case "custom":
      return [`Kept by an extension: ${code(text)}`];
  }
}

const attached = (attachments: readonly Attachment[] = []): string[] =>
  attachments.map(({ name, bytes }) => `Attached ${code(name)} (${formatBytes(bytes)}).`);

/** An argument of several lines, such as a file's content, is unreadable as JSON, so each is shown by itself. */
function callOf({ name, input }: ToolCall): string[] {
  const args = Object.entries(replayedArguments(input));
  if (args.length === 0) return [`Calls ${code(name)}.`, input.trim() === "{}" ? "" : block(input)];
  const shown = args.map(([key, value]) => [key, typeof value === "string" ? value : JSON.stringify(value)] as const);
  const isShort = ([, value]: (typeof shown)[number]) => value.length <= 100 && !/\n|\s\s/.test(value);
  const short = shown.filter(isShort).map(([key, value]) => `${plain(key)} ${code(value)}`);
  return [
    `Calls ${code(name)}${short.length > 0 ? ` with ${short.join(", ")}` : ""}.`,
    ...shown.filter((each) => !isShort(each)).map(([key, value]) => `Its ${plain(key)}:\n\n${block(value)}`),
  ];
}
