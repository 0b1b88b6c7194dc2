// The chat's notes and its commands' output, as rows.
import type { Failure } from "../../../core/errors.ts";
import type { FileChanges } from "../../../core/file-changes.ts";
import { clip, listSome, plural } from "../../../core/text/text.ts";
import type { Diff, SessionInfo } from "../../../index.ts";
import type { SessionTree } from "../../../sessions/history/tree.ts";
import type { Message } from "../../../sessions/work/messages/plain.ts";
import { modelName } from "../../print/layout.ts";
import type { Style } from "../../print/screen.ts";
import { treeLines } from "../../print/tree.ts";
import type { CommandName } from "../input/composer.ts";
import { changedLines } from "./code.ts";
import { blank, cutRow, indent, quoteMark, type Row, row, type Span } from "./rows.ts";

const mostPatchLines = 2000;

export const noteRow = (text: string, style?: Style): Row => row(["· ", style ?? "dim"], [text, style]);

export const warningRows = (warnings: readonly string[]): Row[] => warnings.map((text) => noteRow(text, "yellow"));

export const failureRows = ({ message, hint }: Failure): Row[] => [
  row(undefined, ["Error: ", ["red", "bold"]], [message]),
  row(undefined, ["Hint: ", "cyan"], [hint]),
];

export function headingRow({ name, branch, model, agent, forkedFrom, pullRequest }: SessionInfo): Row {
  const facts = [!branch && "in your own folder", modelName(model), agent !== "default" && `agent ${agent}`];
  const text = [...facts, forkedFrom && "a fork", pullRequest && `pull request #${pullRequest.number}`]
    .filter(Boolean)
    .join(" · ");
  return row(["◆ ", "green"], [name, "bold"], [`  ${text}`, "dim"]);
}

export function promptRows(text: string, most = 20): Row[] {
  const lines = text.split("\n");
  const shown = lines.slice(0, lines.length > most + 1 ? most : undefined).join("\n");
  const rest = lines.length > most + 1 ? [row(indent, [`… ${plural(lines.length - most, "more line")}`, "dim"])] : [];
  return [row(["› ", ["cyan", "bold"]], [clip(shown, 4000), "bold"]), ...rest];
}

export function messageRows({ title, body }: Message): Row[] {
  const quoted = (span: Span): Row => ({ mark: quoteMark, laterMark: quoteMark, spans: [span] });
  return [quoted([title, "bold"]), ...(body ? [quoted([`\n${body}`])] : [])];
}

export const pathRows = (paths: readonly string[], most = 30): Row[] => [
  ...paths.slice(0, most).map((path) => row(["    "], [path])),
  ...(paths.length > most ? [row(["    "], [`and ${plural(paths.length - most, "more file")}`, "dim"])] : []),
];

export const changedRows = ({ changed, changedLocal }: FileChanges): Row[] => [
  ...pathRows(changed),
  ...(changedLocal.length > 0 ? [row(["    "], [`local: ${listSome(changedLocal, 30)}`, "dim"])] : []),
];

/** Every path is listed, since the user is about to agree to overwrite them. */
export function overwriteRows(paths: readonly string[]): Row[] {
  const heading = noteRow("These ignored paths in your own folder will be overwritten or deleted:", "yellow");
  return paths.length > 0 ? [heading, ...pathRows(paths, Infinity)] : [];
}

export function diffRows({ files, patch }: Diff, session: string): Row[] {
  const lines = patch.replace(/\n$/, "").split("\n");
  const body = lines
    .slice(0, mostPatchLines)
    .join("\n")
    .split(/\n(?=diff )/)
    .flatMap(filePatchRows);
  const rest = `${plural(lines.length - mostPatchLines, "more line")}: 'offshoot diff ${session}' prints them all.`;
  return [...body.slice(1), ...(lines.length > mostPatchLines ? [noteRow(rest)] : []), blank, ...statRows(files)];
}

function filePatchRows(patch: string): Row[] {
  const [header = [], ...hunks] = patch.split(/\n(?=@@)/).map((part) => part.split("\n"));
  const title = (header[0] ?? "").replace(/^diff --git a\/(.*) b\/\1$/, "$1");
  const facts = header.filter((line) => /^(new|old|deleted|rename|Binary) /.test(line));
  const hunkRows = ([range = "", ...lines]: readonly string[]): Row[] => [
    row(undefined, [range, "cyan"]),
    ...changedLines(
      lines.map((line) => ({ sign: line.charAt(0), text: clip(line.slice(1), 2000) })),
      title.replace(/"$/, ""),
    ).map(({ sign, spans }) => ({ mark: sign, laterMark: ["↪", "dim"] as const, spans })),
  ];
  return [
    ...[blank, row(undefined, [title, "bold"])],
    ...facts.map((line) => row(undefined, [line, "dim"])),
    ...hunks.flatMap(hunkRows),
  ];
}

export function statRows(files: Diff["files"]): Row[] {
  const counts = files.map(({ path, additions, deletions }) => {
    const size: Span[] =
      additions === null ? [["binary", "dim"]] : [[`+${additions}`, "green"], [" "], [`-${deletions}`, "red"]];
    return row(indent, [`${path}  `], ...size);
  });
  return [noteRow(`${plural(files.length, "file")} changed:`), ...counts];
}

export const treeRows = (tree: SessionTree, currentId: string): Row[] =>
  treeLines(tree).map((line) => {
    if ("attempt" in line) {
      const { byHand, title } = line.attempt;
      return cutRow(indent, [`${line.twig}rewound${byHand ? ", with edits by hand" : ""}  `, "dim"], [title]);
    }
    const { id, name, status, title } = line.session;
    const mark: Span = id === currentId ? ["◆ ", "green"] : indent;
    const state = status === "idle" ? "" : `${status}  `;
    return cutRow(mark, [line.twig, "dim"], [`${name}  `, "bold"], [state, "yellow"], [title]);
  });

const keys = [
  ["Enter", "send; during a run, steer it"],
  ["Ctrl-J", "new line; so do Alt-Enter, and \\ then Enter"],
  ["@file", "attach a file, or lines of it: @file:10-20"],
  ["!command", "run it in the session's folder; the model sees the output"],
  ["Ctrl-V", "paste an image; or drag one in"],
  ["Esc", "stop the run or the command"],
  ["Up, Down", "earlier messages"],
  ["Tab", "complete a command or a file"],
  ["Ctrl-O", "unfold the last tool call"],
  ["Ctrl-C", "clear the text, or stop; twice, quit"],
  ["Ctrl-D", "quit"],
] as const;

/** The names of `added` commands can be of any length, so they are not put in a column. */
export function helpRows(builtIn: readonly CommandName[], added: readonly CommandName[]): Row[] {
  const width = Math.max(...builtIn.map(({ name }) => name.length + 1), ...keys.map(([key]) => key.length)) + 2;
  const line = (term: string, text: string) => row([`  ${term.padEnd(width)}`, "cyan"], [text]);
  const addedRows = added.flatMap(({ name, argumentHint = "", description }) => [
    row(indent, [`/${name} ${argumentHint}`, "cyan"]),
    ...(description ? [row(["    "], [clip(description, 200)])] : []),
  ]);
  return [
    ...builtIn.map(({ name, description }) => line(`/${name}`, description)),
    ...(added.length > 0 ? [blank, ...addedRows] : []),
    blank,
    ...keys.map(([key, text]) => line(key, text)),
  ];
}
