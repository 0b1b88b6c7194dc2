// How a tool call looks: while it runs, when it is over, and when it needs approval.
import { diffArrays } from "diff";
import { editHeading, replacementsIn } from "../../../core/calls/argument-names.ts";
import { clip, listSome, plural } from "../../../core/text/text.ts";
import type { UserCommand } from "../../../core/user-command.ts";
import type { Entry } from "../../../index.ts";
import { argumentsOf, summarizeCall } from "../../print/call-summary.ts";
import { changedLines } from "./code.ts";
import { cutRow, indent, type Row, row, type Span } from "./rows.ts";

export interface Call {
  readonly name: string;
  /** The arguments as JSON, which the model may have got wrong. */
  readonly input: string;
}

const under: Span = ["    "];
const mostDiffLines = 24;
const mostOutputLines = 60;

const isChange = ({ name }: Call) => name === "edit" || name === "write";
const textIn = (value: unknown) => (typeof value === "string" ? value : "");
const linesIn = (text: string) => (text ? text.replace(/\r?\n$/, "").split(/\r?\n/) : []);

export const callSpans = (call: Call): Span[] => [[call.name, "bold"], [` ${summarizeCall(call)}`]];

/** The last lines of a command's output, each as its last carriage return left it. */
export const outputRows = (output: string, most: number): Row[] =>
  linesIn(output.trimEnd())
    .slice(-most)
    .map((line) => cutRow(under, [line.slice(line.lastIndexOf("\r") + 1), "dim"]));

/** `wasShown` means that the call's change is already on the screen, from its approval. */
export function resultRows(call: Call, result: Entry, wasShown: boolean): Row[] {
  const { text, status, isError, changed, changedLocal } = result;
  const mark: Span = !isError ? ["✓ ", "green"] : status === "error" ? ["✗ ", "red"] : ["○ ", "yellow"];
  const lines = linesIn(text.trimEnd());
  const local = changedLocal.length > 0 ? [row(under, [`changed local: ${listSome(changedLocal, 6)}`, "dim"])] : [];
  if (!isError && isChange(call))
    return [cutRow(mark, ...callSpans(call)), ...(wasShown ? [] : foldedChange(call)), ...local];

  const files = changed.length > 0 ? [row(under, [`changed ${listSome(changed, 6)}`, "yellow"]), ...local] : local;
  if (status === "interrupted")
    return [cutRow(mark, ...callSpans(call)), row(under, ["Interrupted.", "dim"]), ...files];
  const shown = isError ? 5 : call.name === "bash" || call.name === "ask" ? 3 : 0;
  const hidden = lines.length - shown;
  if (shown === 0) return [cutRow(mark, ...callSpans(call), [` · ${plural(lines.length, "line")}`, "dim"]), ...files];
  const more = (which: string) => (hidden > 0 ? [row(under, [`… ${plural(hidden, `${which} line`)}`, "dim"])] : []);
  // A command's verdict is at its end, and any other tool's at its start.
  const body =
    call.name === "bash" && status !== "not_run"
      ? [...more("earlier"), ...outputRows(text, shown)]
      : [...lines.slice(0, shown).map((line) => row(under, [clip(line, 400), "dim"])), ...more("more")];
  return [cutRow(mark, ...callSpans(call)), ...body, ...files];
}

/** Shows the whole call, since nobody can approve what they were not shown. Control characters are spelled out. */
export function approvalRows(call: Call): Row[] {
  const spell = (character: string) => `\\u{${character.codePointAt(0)?.toString(16)}}`;
  const spelled = (text: string) => text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, spell);
  const args = argumentsOf(call);
  const main = isChange(call) ? "path" : call.name === "bash" ? "command" : "";
  const hasMain = typeof args[main] === "string";
  const change = isChange(call) ? changeRows(call) : [];
  // An outside agent's `edit` may have other arguments than ours, so only those that are drawn are left out.
  const inChange = call.name === "write" ? ["content"] : ["old_text", "new_text", "edits"];
  const drawn = [
    ...(hasMain ? [main] : []),
    ...(change.length > 0 ? inChange : []),
    ...(textIn(args.diff) ? ["diff"] : []),
  ];
  const others = Object.entries(args).filter(([key]) => !drawn.includes(key));
  return [
    row(["? ", ["yellow", "bold"]], ...callSpans(call).slice(0, hasMain ? 2 : 1)),
    ...others.map(([key, value]) => row(under, [`${key}: `, "dim"], [textIn(value) || JSON.stringify(value)])),
    ...change,
    ...linesIn(textIn(args.diff)).map(patchRow),
  ].map((each) => ({ ...each, spans: each.spans.map(([text, style]): Span => [spelled(text), style]) }));
}

const patchRow = (line: string): Row =>
  row(under, [line, line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : "dim"]);

export const userCommandRow = (command: string): Row => row(["! ", ["magenta", "bold"]], [command, "bold"]);

/** The user ran the command to see its output, so much more of it is shown than of an agent's. */
export function userCommandRows({ command, output }: UserCommand, most = mostOutputLines): Row[] {
  const lines = linesIn(output);
  const hidden = lines.length - most;
  const fold = hidden > 0 ? [row(indent, [`… ${plural(hidden, "earlier line")} · Ctrl-O unfolds`, "dim"])] : [];
  return [userCommandRow(command), ...fold, ...lines.slice(Math.max(0, hidden)).map((line) => row(indent, [line]))];
}

/** A call and its result, with nothing folded. */
export const fullRows = (call: Call, { text }: Entry): Row[] => [
  row(indent, ...callSpans(call)),
  ...(isChange(call) ? changeRows(call) : []),
  ...linesIn(text).map((line) => row(under, [line])),
];

function foldedChange(call: Call): Row[] {
  const rows = changeRows(call);
  const most = call.name === "write" ? 6 : mostDiffLines;
  const shown = rows.slice(0, rows.length > most + 1 ? most : undefined);
  const rest = rows.length - shown.length;
  return [
    ...shown.map((each) => ({ ...each, cut: each.spans.reduce((sum, [text]) => sum + text.length, 0) > 400 })),
    ...(rest > 0 ? [row(under, [`… ${plural(rest, "more line")}`, "dim"])] : []),
  ];
}

function changeRows(call: Call): Row[] {
  const args = argumentsOf(call);
  if (call.name === "write") return diffRows([], linesIn(textIn(args.content)), args.path);
  const replacements = replacementsIn(args);
  return replacements.flatMap(({ old_text, new_text, replace_all }, index) => [
    ...(replacements.length > 1 || (args.edits && replace_all)
      ? [row(under, [editHeading(index, replace_all), "dim"])]
      : []),
    ...diffRows(linesIn(old_text), linesIn(new_text), args.path),
  ]);
}

function diffRows(old: string[], now: string[], path: unknown): Row[] {
  // If the diff would be slow, all the old lines are shown as removed, and all the new ones as added.
  const runs = diffArrays(old, now, { maxEditLength: 1000 }) ?? [
    { value: old, removed: true, added: false },
    { value: now, removed: false, added: true },
  ];
  const lines = runs.flatMap(({ value, added, removed }) =>
    value.map((text) => ({ sign: added ? "+" : removed ? "-" : " ", text })),
  );
  return changedLines(lines, textIn(path)).map(({ sign: [sign, style], spans }) => ({
    mark: [`  ${sign} `, style],
    laterMark: ["  ↪ ", "dim"],
    spans,
  }));
}
