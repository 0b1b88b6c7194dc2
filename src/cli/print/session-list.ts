// The table of `list`: each fork and subagent below its source, in as many columns as the terminal has room for.
import type { ListedSession } from "../../sessions/history/list.ts";
import { fit, formatAge, formatCost, oneLine, paintStatus, printTable, widthOf } from "./layout.ts";
import type { Screen } from "./screen.ts";

/** A column that can be done without gives way until the title has this much room. */
const titleColumns = 20;
/** Less of a title than this says nothing. */
const minTitleColumns = 8;
/** A session that is deeper than this is not indented further, and names its source. */
const maxDepth = 4;

interface Line {
  readonly session: ListedSession;
  readonly twig: string;
  /** The source's name, where the twig does not lead to it. */
  readonly source?: string;
}

interface Column {
  readonly heading: string;
  readonly cells: readonly string[];
}

export function printSessionList(out: Screen, sessions: readonly ListedSession[]): void {
  // In a pipe the name stays the first word, and each line stands by itself.
  const lines = out.isTerminal ? inFamilies(sessions) : flat(sessions);
  const column = (heading: string, cellOf: (line: Line) => string): Column => ({ heading, cells: lines.map(cellOf) });
  // The columns are in the order of their importance, since the last is dropped first.
  const columns = [
    column("NAME", ({ twig, session }) => out.paint("dim", twig) + out.paint("bold", session.name)),
    column("STATUS", ({ session }) => statusOf(out, session)),
    column("PR", ({ session: { pullRequest } }) => (pullRequest ? `#${pullRequest.number} ${pullRequest.state}` : "")),
    column("ACTIVE", ({ session }) => formatAge(session.updatedAt)),
    column("COST", ({ session }) => formatCost(session.usage.costUsd)),
  ].filter(({ cells }) => cells.some(Boolean));
  const room = () => columns.reduce((left, each) => left - widthOfColumn(each) - 2, out.columns);
  while (columns.length > 2 && room() < titleColumns) columns.pop();
  const titleRoom = room();
  // `printTable` cuts its last column, so without a title an empty one keeps the status whole.
  if (titleRoom >= minTitleColumns) columns.push(column("TITLE", (line) => fit(titleOf(line), titleRoom)));
  else columns.push(column("", () => ""));

  const rows = lines.map((_, index) => columns.map(({ cells }) => cells[index] ?? ""));
  const headings = columns.map(({ heading }) => heading);
  printTable(out, rows, headings);
}

const widthOfColumn = ({ heading, cells }: Column): number =>
  cells.reduce((most, cell) => Math.max(most, widthOf(cell)), heading.length);

function statusOf(out: Screen, { status, merged }: ListedSession): string {
  const words = [(status !== "idle" || !merged) && paintStatus(out, status), merged && out.paint("magenta", "merged")];
  return words.filter(Boolean).join(", ");
}

function titleOf({ session: { parentId, title }, source }: Line): string {
  const origin = parentId ? `(subagent${source ? ` of ${source}` : ""}) ` : source && `(fork of ${source}) `;
  return (origin ?? "") + oneLine(title);
}

function sourcesIn(sessions: readonly ListedSession[]) {
  const byId = new Map(sessions.map((session) => [session.id, session]));
  return ({ parentId, forkedFrom }: ListedSession) => byId.get(parentId ?? forkedFrom?.sessionId ?? "");
}

function flat(sessions: readonly ListedSession[]): Line[] {
  const sourceOf = sourcesIn(sessions);
  return sessions.map((session) => ({ session, twig: "", source: sourceOf(session)?.name }));
}

/** `sessions` are newest first. A family stands where its newest member does, and in it the oldest comes first. */
function inFamilies(sessions: readonly ListedSession[]): Line[] {
  const sourceOf = sourcesIn(sessions);
  const children = new Map<ListedSession | undefined, ListedSession[]>();
  const placed = new Set<ListedSession>();
  for (const session of sessions) {
    for (let each: ListedSession | undefined = session; each && !placed.has(each); each = sourceOf(each)) {
      placed.add(each);
      const siblings = children.get(sourceOf(each)) ?? [];
      siblings.push(each);
      children.set(sourceOf(each), siblings);
    }
  }

  const lines: Line[] = [];
  function addBelow(parent: ListedSession, stem: string, depth: number): void {
    const below = (children.get(parent) ?? []).sort((a, b) => a.createdAt.localeCompare(b.createdAt));
    for (const session of below) {
      const isLast = session === below.at(-1);
      lines.push({ session, twig: stem + (isLast ? "└ " : "├ "), ...(depth > maxDepth && { source: parent.name }) });
      addBelow(session, depth < maxDepth ? stem + (isLast ? "  " : "│ ") : stem, depth + 1);
    }
  }
  for (const root of children.get(undefined) ?? []) {
    lines.push({ session: root, twig: "" });
    addBelow(root, "", 1);
  }
  return lines;
}
