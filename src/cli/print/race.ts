import { basename } from "node:path";
import { firstLine, plural } from "../../core/text/text.ts";
import type { EntrantView, RaceView } from "../../explore/race/view.ts";
import { fit, formatCost, modelName, oneLine, printNext, printPaths, widthOf } from "./layout.ts";
import { outcomes } from "./outcome.ts";
import type { Screen, Style } from "./screen.ts";

type Cell = string | readonly [string, Style];

function stateOf({ status, timedOut, question }: EntrantView): Cell {
  if (timedOut) return ["timed out", "yellow"];
  if (question) return ["asked you", "yellow"];
  if (status === "running" || status === "checking") return [status, "cyan"];
  if (status === "interrupted") return [status, "yellow"];
  // A run that completed is not green yet, since only its check says whether it did well.
  return status === "completed" ? "done" : [outcomes[status].word.toLowerCase(), outcomes[status].style];
}

function checkOf({ check, changedSinceCheck }: EntrantView): Cell {
  if (!check || check.exitCode === null) return ["-", "dim"];
  if (changedSinceCheck) return ["outdated", "yellow"];
  return check.passed ? ["passed", "green"] : [`failed (${check.exitCode})`, "red"];
}

function diffOf({ diff }: EntrantView): Cell {
  if (!diff) return ["-", "dim"];
  return diff.files === 0
    ? ["no change", "dim"]
    : `+${diff.additions} -${diff.deletions} in ${plural(diff.files, "file")}${diff.binaries ? `, ${diff.binaries} binary` : ""}`;
}

function formatDuration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  return seconds < 60 ? `${seconds}s` : `${Math.floor(seconds / 60)}m ${String(seconds % 60).padStart(2, "0")}s`;
}

function whoOf({ session: { agent, model } }: EntrantView): string {
  const script = model.startsWith("script/") ? ` ${oneLine(basename(model))}` : "";
  return `${agent === "default" ? "" : `${oneLine(agent)} on `}${modelName(model)}${script}`;
}

const textOf = (cell: Cell) => (typeof cell === "string" ? cell : cell[0]);

/** One line for each entrant, under a heading. None is wider than the terminal, so that they can be drawn over. */
function tableOf(screen: Screen, { entrants, winner }: RaceView): string[] {
  const heading = ["ENTRANT", "STATE", "CHECK", "DIFF", "TIME", "COST", "MODEL"].map((title): Cell => [title, "dim"]);
  const rows = entrants.map((entrant): Cell[] => [
    entrant.session.id === winner ? [`${entrant.session.name} ★`, ["bold", "green"]] : [entrant.session.name, "bold"],
    ...[stateOf(entrant), checkOf(entrant), diffOf(entrant), formatDuration(entrant.durationMs)],
    ...[formatCost(entrant.session.usage.costUsd) || "-", whoOf(entrant)],
  ]);
  const all = [heading, ...rows];
  const widths = heading.map((_, column) => Math.max(...all.map((row) => widthOf(textOf(row[column] ?? "")))) + 2);
  return all.map((row) => {
    let room = screen.columns - 1;
    const cells = row.map((cell, column) => {
      const text = room > 0 ? fit(textOf(cell), room) : "";
      const gap = Math.max(0, Math.min(widths[column] ?? 0, room) - widthOf(text));
      room -= widthOf(text) + gap;
      return (typeof cell === "string" ? text : screen.paint(cell[1], text)) + " ".repeat(gap);
    });
    return cells.join("").trimEnd();
  });
}

/** On a terminal, a table that is kept up to date. Elsewhere, a line whenever an entrant's state changes. */
export class LiveRace {
  readonly #screen: Screen;
  readonly #lastStates = new Map<string, string>();
  #drawn = 0;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  show(race: RaceView): void {
    const screen = this.#screen;
    // What has scrolled off the top cannot be drawn over.
    if (screen.isTerminal && race.entrants.length + 2 < (process.stderr.rows || process.stdout.rows || 24)) {
      const lines = tableOf(screen, race);
      screen.write(`${this.#erasure()}${lines.join("\n")}\n`);
      this.#drawn = lines.length;
      return;
    }
    for (const entrant of race.entrants) {
      const { name } = entrant.session;
      const state =
        textOf(stateOf(entrant)) + (entrant.check?.exitCode == null ? "" : `, check ${textOf(checkOf(entrant))}`);
      if (this.#lastStates.get(name) !== state) screen.line(`${name}: ${state}`);
      this.#lastStates.set(name, state);
    }
  }

  /** Erases the table, to make room for other output. The next `show` draws the table again, below that. */
  clear(): void {
    this.#screen.write(this.#erasure());
    this.#drawn = 0;
  }

  #erasure(): string {
    return this.#drawn > 0 ? `\x1b[${this.#drawn}A\r\x1b[J` : "";
  }
}

export function printRace(out: Screen, race: RaceView): void {
  const { entrants } = race;
  for (const line of tableOf(out, race)) out.line(line);
  const remarks = entrants.flatMap((entrant) => {
    const { error, question, check, session } = entrant;
    const lastWords = check && !check.passed && check.output.trimEnd().split("\n").at(-1);
    const remark = error?.message ?? (question && `asked: ${firstLine(question)}`) ?? lastWords;
    return remark ? [fit(`${session.name}: ${oneLine(remark)}`, Math.min(out.columns, 300))] : [];
  });
  if (remarks.length > 0) out.line(`\n${remarks.map((remark) => out.paint("dim", remark)).join("\n")}`);
  out.line();

  printEnding(out, race);
}

function printEnding(out: Screen, { entrants, winner: winnerId, status, merged }: RaceView): void {
  const nameOf = (id: string | null) => entrants.find(({ session }) => session.id === id)?.session.name;
  const winner = nameOf(winnerId);
  const passers = entrants.filter(({ passed }) => passed);
  const flaw = passers.some((each) => each.changedSinceCheck) ? "have changed since" : "changed nothing";
  const why = passers.length > 0 ? `those that passed ${flaw}` : "no entrant passed";
  const among = status === "stopped" ? "of those that passed before the stop" : "that passes";
  out.line(
    winner
      ? `${out.paint(["green", "bold"], `${winner} wins`)}, with the smallest diff ${among}.`
      : `${out.paint(["red", "bold"], "No winner")}: ${status === "stopped" ? "the race was stopped" : why}.`,
  );
  if (merged) {
    const as = merged.commit ? `, as ${merged.commit.slice(0, 10)}:` : ".";
    out.line(`Merged ${nameOf(merged.sessionId) ?? "an entrant"} into ${oneLine(merged.into)}${as}`);
    printPaths(out, merged.files);
  } else if (winner) {
    printNext(out, [
      [`offshoot diff ${winner}`, "review the work"],
      [`offshoot merge ${winner}`, "land it"],
    ]);
  } else printNext(out, [[`offshoot show ${entrants[0]?.session.name}`, "see what an entrant did"]]);
}
