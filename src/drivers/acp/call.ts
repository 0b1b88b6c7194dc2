import type { ContentBlock, ToolCallContent, ToolCallUpdate } from "@agentclientprotocol/sdk";
import type { RuleTarget } from "../../core/allow/rules.ts";
import type { ToolCall } from "../../core/entries.ts";
import { isObject } from "../../core/text/json.ts";
import type { ReportedCall } from "../recording/reports.ts";
import { detailsOf, diffOf, isTitledByCommand } from "./proposal.ts";

/** If a command prints without end, only the last of its output is kept. */
const maxOutputChars = 1_000_000;

/** Any other argument beside a command, such as `env` or `shell`, may change what it does. */
const harmlessArguments = new Set(["description", "timeout", "cwd", "workdir", "run_in_background"]);

/** A call as ACP reports it: in updates, each of which replaces some of its fields. */
export class AcpCall implements ReportedCall {
  #fields: ToolCallUpdate;
  /** The call's content before it started. Later content is its result. */
  #proposal: readonly ToolCallContent[] = [];
  #args: Record<string, unknown> | undefined;
  #output = "";
  #exitCode: unknown;

  constructor(toolCallId: string) {
    this.#fields = { toolCallId, status: "pending" };
  }

  /** Applies the update, and returns the output that came with it. */
  apply(update: ToolCallUpdate): string {
    const given = Object.entries(update).filter(([, value]) => value !== undefined && value !== null);
    this.#fields = { ...this.#fields, ...Object.fromEntries(given) };
    if (this.#fields.status === "pending" && update.content) this.#proposal = update.content;
    this.#args = undefined;
    // Codex reports a command's output and exit code nowhere else.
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

  get hasAllArgs(): boolean {
    const { status, kind, rawInput, content } = this.#fields;
    if (status !== "pending" || rawInput === undefined) return true;
    return Object.keys(Object(rawInput)).length > 0 && (kind !== "edit" || Boolean(content?.length));
  }

  /** The arguments are always an object, since that is what every provider takes. */
  get args(): Record<string, unknown> {
    if (!this.#args) {
      const { rawInput } = this.#fields;
      const sent = rawInput === undefined || isObject(rawInput) ? rawInput : { input: rawInput };
      const given = sent ?? this.#description;
      const diff = diffOf(this.#proposal, sent);
      this.#args = diff === undefined ? given : { ...given, diff };
    }
    return { ...this.#args };
  }

  /** What stands for the arguments of an agent that sends none. */
  get #description(): Record<string, unknown> {
    const { toolCallId, title, locations } = this.#fields;
    const paths = locations?.length ? locations.map(({ path }) => path) : undefined;
    const details = detailsOf(this.#proposal);
    return isTitledByCommand(toolCallId, details)
      ? { command: title, description: details }
      : { title, paths, details };
  }

  get part(): ToolCall {
    const { toolCallId, name, kind, title } = this.#fields;
    const input = JSON.stringify(this.args);
    // A title is shown after the name, and Claude Code's titles start with the name.
    const rest = name && title?.startsWith(`${name} `) ? title.slice(name.length + 1) : title;
    return { type: "tool_call", id: toolCallId, name: name || kind || "tool", input, title: rest || undefined };
  }

  /** Undefined where a rule would cover unlike calls: those of nameless tools, or commands that are not spelled out. */
  get target(): RuleTarget | undefined {
    const { name, kind } = this.#fields;
    const tool = this.part.name;
    if (kind === "switch_mode") return undefined;
    if (kind !== "execute") return name || (kind && kind !== "other") ? { tool } : undefined;
    const { cmd, command = cmd, ...rest } = this.args;
    const isPlain = typeof command === "string" && Object.keys(rest).every((key) => harmlessArguments.has(key));
    return isPlain ? { tool, command } : undefined;
  }

  get result(): string {
    const { rawOutput, content } = this.#fields;
    // Where both are given, `content` is the same text dressed in Markdown.
    const returned = typeof rawOutput === "string" ? rawOutput : (content ?? []).flatMap(formatContent).join("\n");
    const text = this.#output || returned || (rawOutput === undefined ? "" : JSON.stringify(rawOutput));
    return this.#exitCode ? `${text.trimEnd()}\nExit code ${this.#exitCode}`.trimStart() : text;
  }
}

function formatContent(content: ToolCallContent): string[] {
  if (content.type === "content") return [formatBlock(content.content)];
  return content.type === "diff" ? [`A change to ${content.path}.`] : [];
}

export function formatBlock(block: ContentBlock): string {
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
