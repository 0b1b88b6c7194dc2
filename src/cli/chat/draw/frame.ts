// The part of the screen that changes: the work in progress, the editor or a question, and the status line.
import { clip, plural, printable } from "../../../core/text/text.ts";
import { formatCost, formatTokens, modelName, oneLine, spinnerAt } from "../../print/layout.ts";
import type { Controller } from "../controller.ts";
import type { Conversation } from "../conversation.ts";
import type { Composer } from "../input/composer.ts";
import type { Choice, Dialog } from "../input/dialogs.ts";
import { type Editor, withSpaces } from "../input/editor.ts";
import { shellCommandIn } from "../input/submission.ts";
import { callSpans, outputRows, userCommandRow } from "./calls.ts";
import {
  blank,
  cutRow,
  cutTo,
  graphemes,
  indent,
  linesOf,
  type Painter,
  type Row,
  row,
  type Span,
  widthOf,
} from "./rows.ts";

export interface Frame {
  readonly lines: readonly string[];
  readonly cursor: { readonly x: number; readonly y: number };
}

export interface Canvas {
  readonly columns: number;
  /** The frame's greatest height. Lines that scroll off the top could not be drawn again. */
  readonly rows: number;
  readonly painter: Painter;
  /** How long the current work has taken, if there is any. */
  readonly busyMs: number | undefined;
}

export function frameOf(chat: Controller, canvas: Canvas): Frame {
  const { columns, rows: height, painter } = canvas;
  const draw = (rows: readonly Row[]) => rows.flatMap((each) => linesOf(each, columns, painter));
  const { focus, composer } = chat;
  const dialog = chat.dialogs.current;
  const most = Math.max(1, Math.min(10, Math.floor((height - 4) / 2)));
  const rule = cutRow(undefined, ["─".repeat(columns), dialog ? "yellow" : "dim"]);

  const title = dialog ? draw([row(undefined, [dialog.question.title, "bold"])]).slice(0, most) : [];
  const invitation = chat.conversation?.isRunning ? "Type to steer the run" : "Type a message, or / @ !";
  const placeholder = focus ? (focus.question.placeholder ?? "") : invitation;
  const input = editorRows((focus ?? composer).editor, placeholder, columns, most);
  const list = focus ? choiceRows(focus, columns, most) : completionRows(composer, columns, most);
  const below = draw([...list, rule, cutRow(undefined, footer(chat, columns))]);

  const above = [...draw([...activityRows(chat, canvas), blank, rule]), ...title];
  const all = [...above, ...draw(input.rows), ...below];
  const y = above.length + input.y;
  const start = Math.min(y, Math.max(0, all.length - height));
  return { lines: all.slice(start, start + height), cursor: { x: input.x, y: y - start } };
}

function activityRows(chat: Controller, { busyMs, columns }: Canvas): Row[] {
  const { transcript, conversation, command } = chat;
  const pending = conversation?.pending ?? [];
  const prompts = pending.filter(({ steers }) => !steers).map(({ text }) => cutRow(["› ", "cyan"], [text, "bold"]));
  const waiting = [...pending.filter(({ steers }) => steers).map(({ text }) => text), ...chat.typedAhead];
  const steers = waiting.map((text) => cutRow(["↳ ", "cyan"], ["pending: ", "dim"], [text]));
  const calls = [...transcript.running.values()].flatMap((call) => [
    cutRow(["● ", "yellow"], ...callSpans(call)),
    ...outputRows(call.output, transcript.running.size > 1 ? 2 : 6),
  ]);
  const { shell } = transcript;
  const own = shell ? [{ ...userCommandRow(shell.command), cut: true }, ...outputRows(shell.output, 12)] : [];
  const thought = oneLine(transcript.reasoning).slice(-2 * columns + 20);
  const thinking = thought ? [row(indent, [thought, ["dim", "italic"]])] : [];

  const isStopping = conversation?.isStopping || command?.stop.signal.aborted;
  const doing = isStopping ? "Stopping" : (command?.title ?? (thought ? "Thinking" : "Working"));
  const seconds = Math.floor((busyMs ?? 0) / 1000);
  const facts = [
    seconds > 0 && `${seconds}s`,
    (conversation?.isRunning || command?.canStop) && !isStopping && "Esc to stop",
  ];
  const turn: Span = [`${spinnerAt(busyMs ?? 0)} `, "cyan"];
  const details = facts.map((fact) => (fact ? ` · ${fact}` : "")).join("");
  const busy = busyMs === undefined ? [] : [cutRow(turn, [doing], [details, "dim"])];
  const groups = [prompts, thinking, calls, own, [...busy, ...steers]];
  return [...transcript.preview(), ...groups.flatMap((rows) => (rows.length > 0 ? [blank, ...rows] : []))];
}

function editorRows(editor: Editor, placeholder: string, columns: number, most: number) {
  editor.columns = Math.max(2, columns - 2);
  const { rows, x, y } = editor.layout();
  const first = Math.max(0, Math.min(y - Math.floor(most / 2), rows.length - most));
  const shown = rows.slice(first, first + most).map(({ text }, at) => {
    const hasMore = (at === 0 && first > 0) || (at === most - 1 && first + most < rows.length);
    const mark: Span = first + at === 0 ? ["› ", ["cyan", "bold"]] : hasMore ? ["⋮ ", "dim"] : indent;
    return cutRow(mark, editor.text ? [withSpaces(text)] : [placeholder, "dim"]);
  });
  return { rows: shown, x: x + 2, y: y - first };
}

function completionRows({ completions, selected, isListingFiles }: Composer, columns: number, most: number): Row[] {
  if (isListingFiles) return [cutRow(indent, ["Listing files…", "dim"])];
  // The end of a path says more than its start.
  const labels = completions.map(({ label, detail }) => ({ label: endOf(oneLine(label), columns - 2), detail }));
  return listRows(labels, selected, columns, most);
}

function endOf(text: string, columns: number): string {
  if (widthOf(text) <= columns) return text;
  const kept = graphemes(text).slice(-columns);
  while (widthOf(kept.join("")) >= columns) kept.shift();
  return `…${kept.join("")}`;
}

function choiceRows({ matches, question, selected }: Dialog, columns: number, most: number): Row[] {
  const note = matches[selected]?.note;
  const below = note ? [row(indent, [clip(oneLine(note), 2 * columns - 12), "yellow"])] : [];
  if (matches.length > 0 || !question.choices) return [...listRows(matches, selected, columns, most), ...below];
  const onEnter = question.strict ? "Enter says no, and why." : "Enter takes it.";
  return [cutRow(indent, [question.takesText ? onEnter : "Nothing matches.", "dim"])];
}

function listRows(items: readonly Omit<Choice, "value">[], selected: number, columns: number, most: number): Row[] {
  const room = items.length > most ? Math.max(1, most - 1) : most;
  const first = Math.max(0, Math.min(selected - Math.floor(room / 2), items.length - room));
  const shown = items.slice(first, first + room).map((item) => ({ ...item, label: printable(item.label) }));
  const width = Math.min(Math.floor(columns / 2), Math.max(0, ...shown.map(({ label }) => widthOf(label))));
  const rows = shown.map(({ label, detail, isHeading }, at) => {
    const isSelected = first + at === selected;
    const gap = " ".repeat(Math.max(0, width - widthOf(label)) + 2);
    const name: Span = [label, isSelected ? ["cyan", "bold"] : isHeading ? "bold" : undefined];
    return cutRow(isSelected ? ["→ ", "cyan"] : indent, name, [detail ? gap + detail : "", "dim"]);
  });
  return items.length > room ? [...rows, cutRow(indent, [`${selected + 1} of ${items.length}`, "dim"])] : rows;
}

function footer({ hint, focus, dialogs, conversation, composer }: Controller, columns: number): Span {
  if (hint) return [hint, "yellow"];
  const { choices, enter = choices ? "choose" : "send", escape: onEscape = "cancel" } = focus?.question ?? {};
  if (focus) return [`Enter to ${enter} · Esc to ${onEscape}`, "dim"];
  if (dialogs.current) return ["Send or clear your text to answer.", "yellow"];
  if (shellCommandIn(composer.editor.text) !== undefined) return ["Runs in the session's folder", "magenta"];
  return [conversation ? statusLine(conversation, columns) : "", "dim"];
}

/** The fullest wording that fits. The numbers are shortened last, since they are the part that changes. */
function statusLine({ info, context }: Pick<Conversation, "info" | "context">, columns: number): string {
  if (!info) return "";
  const { tokens = 0, window } = context ?? {};
  const used = window ? `${Math.round((100 * tokens) / window)}%` : context ? `${formatTokens(tokens)} tok` : "";
  const usedInFull = window ? `${used} of ${formatTokens(window)}` : used && plural(tokens, "token");
  const cost = formatCost(info.usage.costUsd);
  const model = modelName(info.model);
  const shortModel = model.slice(model.lastIndexOf("/") + 1);
  const pull = info.pullRequest ? ` #${info.pullRequest.number}` : "";
  const branch = oneLine(info.branch ?? info.name) + pull;
  const join = (...parts: string[]) => parts.filter(Boolean).join(" · ");
  const wordings = [
    join(model, branch, usedInFull, cost),
    join(shortModel, branch, usedInFull, cost),
    join(shortModel, info.name + pull, used, cost),
  ];
  const fitting = wordings.find((text) => widthOf(text) <= columns);
  if (fitting) return fitting;
  const room = Math.max(4, columns - widthOf(join("x", "x", used, cost)) + 2);
  const cut = (text: string, width: number) => cutTo([[text]], width)[0]?.[0] ?? "";
  const name = cut(info.name, Math.max(Math.floor(room / 2), room - widthOf(shortModel)));
  return join(cut(shortModel.replace(/^claude-/, ""), room - widthOf(name)), name, used, cost);
}
