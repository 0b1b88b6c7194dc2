import type { ContentBlock, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { ToolCall } from "../../core/entries.ts";

/** Of a command that prints without end, the last of it is kept. */
const maxOutputChars = 1_000_000;

/** An outside agent's call. It is told in pieces, each of which replaces some of its fields. */
export class ReportedCall {
  #fields: ToolCallUpdate;
  #output = "";
  #exitCode: unknown;

  constructor(toolCallId: string) {
    this.#fields = { toolCallId, status: "pending" };
  }

  /** Gives the output that came with the update. */
  apply(update: ToolCallUpdate): string {
    const given = Object.entries(update).filter(([, value]) => value !== undefined && value !== null);
    this.#fields = { ...this.#fields, ...Object.fromEntries(given) };
    // Codex tells a command's output and exit code nowhere else.
    const { terminal_output_delta, terminal_output, terminal_exit } = update._meta ?? {};
    const { data } = Object(terminal_output_delta ?? terminal_output);
    const printed = typeof data === "string" ? data : "";
    this.#output += printed;
    if (this.#output.length > 2 * maxOutputChars) this.#output = this.#output.slice(-maxOutputChars);
    this.#exitCode = Object(terminal_exit).exit_code ?? this.#exitCode;
    return printed;
  }

  get isFinished(): boolean {
    return this.#fields.status === "completed" || this.hasFailed;
  }

  get hasFailed(): boolean {
    return this.#fields.status === "failed";
  }

  get onlyReads(): boolean {
    return this.#fields.kind === "read" || this.#fields.kind === "search";
  }

  /** False while it looks as if the model were still writing the arguments. */
  get isWhole(): boolean {
    const { status, kind, rawInput, content } = this.#fields;
    if (status !== "pending" || rawInput === undefined) return true;
    return Object.keys(Object(rawInput)).length > 0 && (kind !== "edit" || Boolean(content?.length));
  }

  /** Always an object, since that is what every provider takes for arguments. */
  get args(): Record<string, unknown> {
    const { rawInput, title, locations } = this.#fields;
    if (rawInput === undefined)
      return { title, paths: locations?.length ? locations.map(({ path }) => path) : undefined };
    return typeof rawInput === "object" && !Array.isArray(rawInput) ? { ...rawInput } : { input: rawInput };
  }

  get part(): ToolCall {
    const { toolCallId, name, kind, title } = this.#fields;
    const input = JSON.stringify(this.args);
    // A title is shown after the name, with which Claude Code begins it.
    const rest = name && title?.startsWith(`${name} `) ? title.slice(name.length + 1) : title;
    return { type: "tool_call", id: toolCallId, name: name || kind || "tool", input, title: rest || undefined };
  }

  /** What it gave back; or so far, if it has not finished. */
  get result(): string {
    const { rawOutput, content } = this.#fields;
    // Where both are given, `content` is the same text dressed in Markdown.
    const told = typeof rawOutput === "string" ? rawOutput : (content ?? []).flatMap(contentInWords).join("\n");
    const text = this.#output || told || (rawOutput === undefined ? "" : JSON.stringify(rawOutput));
    return this.#exitCode ? `${text.trimEnd()}\nExit code ${this.#exitCode}`.trimStart() : text;
  }
}

function contentInWords(content: ToolCallContent): string[] {
  if (content.type === "content") return [blockInWords(content.content)];
  return content.type === "diff" ? [`A change to ${content.path}.`] : [];
}

export function blockInWords(block: ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return block.uri;
    case "resource":
      return "text" in block.resource ? block.resource.text : block.resource.uri;
    case "image":
    case "audio":
      return `[${block.mimeType}, not kept]`;
  }
}
