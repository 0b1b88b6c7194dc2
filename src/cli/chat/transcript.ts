import { hasChanges, listChanges } from "../../core/file-changes.ts";
import { formatBytes } from "../../core/text/text.ts";
import { userCommandIn } from "../../core/user-command.ts";
import type { Entry, SessionEvent } from "../../index.ts";
import { describeRetry } from "../print/layout.ts";
import { approvalRows, type Call, fullRows, resultRows, userCommandRows } from "./draw/calls.ts";
import { Markdown } from "./draw/markdown.ts";
import { failureRows, noteRow, promptRows } from "./draw/reports.ts";
import { blank, indent, type Row, row } from "./draw/rows.ts";

const keptOutputChars = 4000;
const longestNote = 200;

/** Sorts what happens in a session into rows that are final, and the little that is still changing. */
export class Transcript {
  /** The running calls, by their index in the reply, each with the end of its output so far. */
  readonly running = new Map<number, Call & { output: string }>();
  /** The user's own command while it runs, with the end of its output so far. */
  shell: { readonly command: string; output: string } | undefined;
  /** The end of what the model is thinking, until it says something. */
  reasoning = "";
  readonly #columns: () => number;
  readonly #changed: () => void;
  #finished: Row[] = [];
  #reply: { markdown: Markdown; text: string; hasRows: boolean } | undefined;
  #calls: readonly Call[] = [];
  readonly #approvals = new Set<number | undefined>();
  #unfolded = (): Row[] => [noteRow("There is no tool call to unfold.")];
  /** Whether the last output was one line about a call, so that another such line can follow with no gap. */
  #isAfterCall = false;

  constructor(columns: () => number, changed: () => void) {
    this.#columns = columns;
    this.#changed = changed;
  }

  /** The rows that have become final since the last call. */
  take(): Row[] {
    return this.#finished.splice(0);
  }

  /** The unfinished end of the reply that is streaming. */
  preview(): Row[] {
    const rows = this.#reply?.markdown.preview() ?? [];
    return rows.length > 0 && !this.#reply?.hasRows ? [blank, ...rows] : rows;
  }

  print(rows: readonly Row[]): void {
    if (rows.length === 0) return;
    this.#isAfterCall = false;
    this.#finished = this.#finished.concat(blank, rows);
    this.#changed();
  }

  unfold(): void {
    this.print(this.#unfolded());
  }

  showShellOutput(text: string): void {
    if (this.shell) this.shell.output = (this.shell.output + text).slice(-keptOutputChars);
    this.#changed();
  }

  /** Ends the streaming reply and the running calls, when no more events will come for them. */
  settle(): void {
    this.#endReply();
    this.running.clear();
  }

  show(event: SessionEvent): void {
    switch (event.type) {
      case "entry":
        this.#entry(event.entry);
        break;
      case "text":
        this.#stream(event.delta);
        break;
      case "reasoning":
        this.reasoning = (this.reasoning + event.delta).slice(-keptOutputChars);
        break;
      case "tool_start":
        this.running.set(event.callIndex, { name: event.tool, input: event.input, output: "" });
        break;
      case "tool_output": {
        const call = this.running.get(event.callIndex);
        if (call) call.output = (call.output + event.delta).slice(-keptOutputChars);
        break;
      }
      case "retry":
        this.#endReply();
        this.print([noteRow(describeRetry(event), "yellow")]);
        break;
      case "notice":
        this.print([noteRow(event.text, "yellow")]);
        break;
      case "result":
        break;
    }
    this.#changed();
  }

  #entry(entry: Entry): void {
    const { kind, text, callIndex } = entry;
    const userCommand = userCommandIn(entry);
    if (userCommand) {
      this.shell = undefined;
      this.#unfolded = () => userCommandRows(userCommand, Infinity);
      this.print(userCommandRows(userCommand));
    } else if (kind === "assistant") this.#finishReply(entry);
    else if (kind === "tool_result") this.#result(entry);
    else if (kind === "user") {
      const files = (entry.attachments ?? []).map(({ name, bytes }) => `attached ${name} (${formatBytes(bytes)})`);
      this.print([...promptRows(text), ...files.map((file) => row(indent, [file, "dim"]))]);
    } else if (kind === "question") {
      const call = this.#callOf(entry);
      // A subagent's question is about a call of its own, which only the question's text describes.
      const isOwn = entry.wants === "approval" && text.startsWith(`${call.name} {`);
      if (isOwn) this.#approvals.add(callIndex);
      this.running.delete(callIndex ?? -1);
      // An outside agent may ask about more than it had announced, such as a diff.
      const asked = { name: call.name, input: text.slice(call.name.length + 1) };
      this.print(isOwn ? approvalRows(asked) : [row(["? ", ["yellow", "bold"]], [text])]);
    } else if (kind === "end") {
      if (entry.partialReply && !this.#reply) this.#stream(entry.partialReply);
      this.settle();
      this.print(entry.error ? failureRows(entry.error) : [row(["■ ", "yellow"], [text, "yellow"])]);
    } else if (entry.cleared) this.print([noteRow("The conversation was cleared. The model sees nothing from above.")]);
    else if (kind === "compaction") this.print([noteRow("The conversation so far was compacted for the model.")]);
    else if (entry.byHand && hasChanges(entry)) this.print([noteRow(`Edited by hand: ${listChanges(entry)}`, "dim")]);
    else if (kind === "note" && text.length > longestNote) this.#foldNote(text);
    else if (kind === "note" || entry.always) this.print([noteRow(text, "dim")]);
  }

  /** A long note holds instructions for the model, which the user would take for their own. */
  #foldNote(text: string): void {
    this.#unfolded = () => [noteRow(text, "dim")];
    this.print([{ ...noteRow(`Told the model: ${text}`, "dim"), cut: true }]);
  }

  #stream(delta: string): void {
    this.reasoning = "";
    this.#reply ??= { markdown: new Markdown(this.#columns), text: "", hasRows: false };
    this.#reply.text += delta;
    this.#addToReply(this.#reply.markdown.add(delta));
  }

  #addToReply(rows: readonly Row[]): void {
    if (!this.#reply || rows.length === 0) return;
    if (this.#reply.hasRows) for (const each of rows) this.#finished.push(each);
    else this.print(rows);
    this.#reply.hasRows = true;
  }

  #endReply(): void {
    this.#addToReply(this.#reply?.markdown.end() ?? []);
    this.#reply = undefined;
    this.reasoning = "";
  }

  #finishReply({ text, toolCalls = [], finish }: Entry): void {
    // Deltas may have been lost, or never sent, so the stored text wins. Its parts are joined by blank lines.
    const streamed = this.#reply?.text ?? "";
    const bare = (words: string) => words.replace(/\s+/g, "");
    if (text.startsWith(streamed)) this.#stream(text.slice(streamed.length));
    else if (bare(text) !== bare(streamed)) {
      this.#endReply();
      this.#stream(text);
    }
    this.#endReply();
    this.#calls = toolCalls;
    this.#approvals.clear();
    if (!text.trim() && toolCalls.length === 0) this.print([noteRow("The model said nothing.", "dim")]);
    if (finish === "length") this.print([noteRow("Cut off by the output limit.", "yellow")]);
    if (finish === "refusal") this.print([noteRow("Ended by the provider's content filter.", "yellow")]);
  }

  #result(entry: Entry): void {
    const call = this.#callOf(entry);
    const rows = resultRows(call, entry, this.#approvals.has(entry.callIndex));
    this.running.delete(entry.callIndex ?? -1);
    this.#unfolded = () => fullRows(call, entry);
    if (this.#isAfterCall) this.#finished.push(...rows);
    else this.print(rows);
    this.#isAfterCall = rows.length === 1;
  }

  #callOf({ callIndex = -1, tool = "" }: Entry): Call {
    return this.#calls[callIndex] ?? { name: tool, input: "" };
  }
}
