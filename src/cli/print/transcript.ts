import { replacementsIn } from "../../core/calls/argument-names.ts";
import { hasChanges } from "../../core/file-changes.ts";
import { formatBytes, listSome, plural, printable } from "../../core/text/text.ts";
import { userCommandIn } from "../../core/user-command.ts";
import type { CallView, EntryView } from "../../views/entry.ts";
import { argumentsOf, summarizeCall } from "./call-summary.ts";
import { fit, oneLine } from "./layout.ts";
import type { Screen, Style } from "./screen.ts";
import { WrappingWriter } from "./wrapping-writer.ts";

/** Room for a `seq` and a mark. */
const indent = 7;
const shownLines = 8;
const longestLine = 400;

const marks: Record<EntryView["kind"], [string, Style]> = {
  user: ["›", ["cyan", "bold"]],
  assistant: ["●", "magenta"],
  tool_result: ["✓", "green"],
  question: ["?", ["yellow", "bold"]],
  approval: ["✓", "green"],
  note: ["·", "dim"],
  custom: ["◇", "dim"],
  compaction: ["≡", "dim"],
  end: ["■", "yellow"],
};

/** Prints entries, each under its `seq`. Unless `full`, tools' output and long notes are cut to a few lines. */
export class TranscriptPrinter {
  readonly #screen: Screen;
  readonly #full: boolean;

  constructor(screen: Screen, { full = false } = {}) {
    this.#screen = screen;
    this.#full = full;
  }

  print(entry: EntryView): void {
    const { seq, kind, text } = entry;
    if (entry.partialReply) this.#text(seq, "assistant", entry.partialReply.trim());
    if (kind === "tool_result") this.#result(entry);
    else if (kind === "assistant") this.#reply(entry);
    else if (entry.cleared) this.#text(seq, kind, text, "dim");
    else if (kind === "compaction" && !(this.#full && text))
      this.#text(seq, kind, "The entries above were compacted for the model.", "dim");
    else if (kind === "question" && entry.wants === "approval") this.#approval(entry);
    else if (entry.byHand && !userCommandIn(entry))
      this.#text(seq, kind, hasChanges(entry) ? "Edited by hand." : text, "dim");
    else if (kind === "note") this.#note(entry);
    else this.#text(seq, kind, text, kind === "user" ? "bold" : kind === "custom" ? "dim" : undefined);
    this.#footnotes(entry);
  }

  /** Starts an entry whose text is still to come. */
  start(seq: number, kind: EntryView["kind"], style?: Style): WrappingWriter {
    if (kind === "user" || kind === "assistant") this.#screen.line();
    this.#screen.write(this.#gutter(seq, ...marks[kind]));
    return new WrappingWriter(this.#screen, indent, style);
  }

  /** The rest of a reply whose text has been printed. */
  finishReply(entry: EntryView): void {
    for (const call of entry.toolCalls ?? []) this.#call(call, " ".repeat(indent));
    this.#footnotes(entry);
  }

  #text(seq: number, kind: EntryView["kind"], text: string, style?: Style): void {
    const writer = this.start(seq, kind, style);
    writer.add(text);
    writer.end();
  }

  /** An outside agent's diff is shown as one, and whole, with its control characters spelled out. */
  #approval({ seq, text, tool = "" }: EntryView): void {
    const { diff, ...rest } = argumentsOf({ name: tool, input: text.slice(tool.length + 1) });
    const isDiff = typeof diff === "string";
    this.#text(seq, "question", `Needs approval: ${isDiff ? `${tool} ${JSON.stringify(rest)}` : text}`);
    for (const line of isDiff ? diff.replace(/\n$/, "").split("\n") : []) {
      const spelled = line.replace(
        /(?!\t)[\p{Cc}\p{Bidi_Control}]/gu,
        (each) => `\\u{${each.charCodeAt(0).toString(16)}}`,
      );
      const style = line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "dim";
      this.#screen.line(" ".repeat(indent) + this.#screen.paint(style, spelled));
    }
  }

  /** A long note, such as that of a failed `setup`, is written for the model and would bury the prompt. */
  #note({ seq, text }: EntryView): void {
    const [first = "", ...rest] = text.trimEnd().split("\n");
    const isLong = rest.length > shownLines;
    this.#text(seq, "note", isLong ? first : text, "dim");
    if (isLong) this.#block(rest, "dim");
  }

  #reply({ seq, text, reasoning, toolCalls = [] }: EntryView): void {
    const isSilent = !text.trim() && toolCalls.length > 0;
    if (isSilent) this.#screen.line();
    else this.#text(seq, "assistant", text.trim() || "(no reply)", text.trim() ? undefined : "dim");
    for (const [index, call] of toolCalls.entries()) {
      this.#call(call, isSilent && index === 0 ? this.#gutter(seq, ...marks.assistant) : " ".repeat(indent));
    }
    if (this.#full && reasoning) this.#block(`Reasoning: ${reasoning}`.split("\n"), "dim");
  }

  #call(call: CallView, start: string): void {
    const [{ name }, args] = [call, argumentsOf(call)];
    // A question is an entry of its own, which comes next.
    const summary = name === "ask" && args.question ? "" : summarizeCall(call);
    const [first = "", ...rest] = printable(summary).trim().split("\n");
    const tool = oneLine(name);
    this.#screen.line(`${start}${this.#screen.paint("bold", tool)} ${this.#fit(first, tool.length + 1)}`.trimEnd());
    this.#block(rest);
    if (name !== "edit" && !(name === "write" && this.#full)) return;
    const lines = (text: unknown, sign: string) =>
      (typeof text === "string" && text ? text.trimEnd().split("\n") : []).map((line) => `${sign} ${line}`);
    for (const { old_text, new_text } of replacementsIn(args)) {
      this.#block(lines(old_text, "-"), "red");
      this.#block(lines(new_text, "+"), "green");
    }
    this.#block(lines(args.content, "+"), "green");
  }

  #result(entry: EntryView): void {
    const { seq, tool = "", text, status, isError } = entry;
    const lines = text.trimEnd().split("\n");
    const mark: [string, Style] = !isError ? marks.tool_result : status === "error" ? ["✗", "red"] : ["!", "yellow"];
    const hasBody = this.#full || isError || ["bash", "ask", "subagent"].includes(tool);
    const brief = lines.length === 1 ? oneLine(text) : hasBody ? "" : plural(lines.length, "line");
    // The list of changed files replaces the summary.
    const summary = !hasBody && hasChanges(entry) ? "" : brief;
    const name = oneLine(tool) + (status === "interrupted" ? " interrupted" : "");
    this.#screen.line(
      `${this.#gutter(seq, ...mark)}${name} ${this.#screen.paint("dim", this.#fit(summary, name.length + 1))}`.trimEnd(),
    );
    // A command's verdict is at its end.
    if (hasBody && lines.length > 1) this.#block(lines, "dim", tool === "bash" ? "end" : "start");
  }

  #footnotes({ changed, changedLocal, labels, attachments = [], finish, approximate }: EntryView): void {
    const note = (style: Style, text: string) =>
      this.#screen.line(" ".repeat(indent) + this.#screen.paint(style, oneLine(text)));
    for (const { name, bytes } of attachments) note("dim", `attached ${name} (${formatBytes(bytes)})`);
    if (finish === "length") note("yellow", "Cut off by the output limit.");
    if (finish === "refusal") note("yellow", "Ended by the provider's content filter.");
    const list = (paths: readonly string[]) =>
      `${listSome(paths, this.#full ? Infinity : 8)}${approximate ? " (approximate)" : ""}`;
    if (changed.length > 0) note("yellow", `changed ${list(changed)}`);
    if (changedLocal.length > 0) note("dim", `changed local: ${list(changedLocal)}`);
    if (approximate && changed.length + changedLocal.length === 0) note("dim", "(approximate)");
    if (labels) note("cyan", `label ${labels.join(", ")}`);
  }

  #block(lines: readonly string[], style?: Style, keep: "start" | "end" = "start"): void {
    const hidden = this.#full || lines.length <= shownLines + 1 ? 0 : lines.length - shownLines;
    const shown = keep === "start" ? lines.slice(0, lines.length - hidden) : lines.slice(hidden);
    const print = (text: string, how?: Style) =>
      this.#screen.line((" ".repeat(indent) + (how ? this.#screen.paint(how, text) : text)).trimEnd());
    if (hidden && keep === "end") print(`… ${plural(hidden, "earlier line")}`, "dim");
    for (const line of shown) print(this.#fit(printable(line).replaceAll("\t", "  ")), style);
    if (hidden && keep === "start") print(`… ${plural(hidden, "more line")}`, "dim");
  }

  #gutter(seq: number, mark: string, style: Style): string {
    return `${this.#screen.paint("dim", String(seq).padStart(indent - 3))} ${this.#screen.paint(style, mark)} `;
  }

  #fit(text: string, used = 0): string {
    return this.#full ? text : fit(text, Math.min(longestLine, Math.max(20, this.#screen.columns - indent - used)));
  }
}
