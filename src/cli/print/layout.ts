import widthOf from "fast-string-width";
import { clip, plural, printable } from "../../core/text/text.ts";
import type { Usage } from "../../core/usage.ts";
import type { RunEvent } from "../../loop/events.ts";
import type { SessionView } from "../../views/session.ts";
import type { Screen, Style } from "./screen.ts";

export { widthOf };

/** Text from elsewhere, as one harmless line. */
export const oneLine = (text: string): string => printable(text).replace(/\s+/g, " ").trim();

/** Plain text, cut to fit so many columns. */
export function fit(text: string, columns: number): string {
  let chars = Math.min(text.length, Math.max(columns, 1));
  while (chars > 1 && widthOf(clip(text, chars)) > columns) chars -= 1;
  return clip(text, chars);
}

/** Rows in aligned columns. The last is plain text, which is cut to fit the terminal. */
export function printTable(screen: Screen, rows: readonly (readonly string[])[], heading?: readonly string[]): void {
  const all = heading ? [heading, ...rows] : rows;
  const widths = (all[0] ?? []).map((_, column) =>
    all.reduce((most, row) => Math.max(most, widthOf(row[column] ?? "")), 0),
  );
  for (const row of all) {
    const padded = row.slice(0, -1).map((cell, column) => cell + " ".repeat((widths[column] ?? 0) - widthOf(cell) + 2));
    const start = padded.join("");
    const line = (start + fit(row.at(-1) ?? "", Math.max(20, screen.columns - widthOf(start)))).trimEnd();
    screen.line(row === heading ? screen.paint("dim", line) : line);
  }
}

/** Commands to run next, each with what it is for. */
export function printNext(screen: Screen, steps: readonly (readonly [command: string, purpose: string])[]): void {
  const rows = steps.map(([command, purpose]) => [`  ${screen.paint("cyan", command)}`, purpose]);
  printTable(screen, rows);
}

const statusStyles: Record<SessionView["status"], Style> = {
  idle: "dim",
  running: "green",
  waiting: "yellow",
  interrupted: "yellow",
  failed: "red",
};

export const paintStatus = (screen: Screen, status: SessionView["status"]): string =>
  screen.paint(statusStyles[status], status);

export const modelName = (id: string): string => (/^script(ed)?\//.test(id) ? "scripted model" : oneLine(id));

export function formatCost(usd: number | null): string {
  if (usd === null) return "";
  return usd > 0 && usd < 0.01 ? "<$0.01" : `$${usd.toFixed(2)}`;
}

export const formatTokens = (count: number): string => count.toLocaleString("en-US", { notation: "compact" });

export function formatUsage({ inputTokens, outputTokens, costUsd }: Usage): string[] {
  const tokens = `${formatTokens(inputTokens)} tokens in, ${formatTokens(outputTokens)} out`;
  return [inputTokens + outputTokens > 0 ? tokens : "", formatCost(costUsd)].filter(Boolean);
}

export const spinnerAt = (elapsedMs: number): string => "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏".charAt(Math.floor(elapsedMs / 100) % 10);

export const describeRetry = ({ reason, delayMs, attempt, maxAttempts }: Extract<RunEvent, { type: "retry" }>) =>
  `${reason} Trying again in ${Math.ceil(delayMs / 1000)} s (${attempt + 1} of ${maxAttempts}).`;

export function formatAge(time: string): string {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / (24 * 60))}d ago`;
}

/** An indented list of paths, cut short if it is long. */
export function printPaths(screen: Screen, paths: readonly string[], most = 30): void {
  for (const path of paths.slice(0, most)) screen.line(`  ${oneLine(path)}`);
  if (paths.length > most) screen.line(screen.paint("dim", `  and ${plural(paths.length - most, "more file")}`));
}

/** The line that opens a session's output. */
export function printHeading(screen: Screen, session: SessionView, ...more: string[]): void {
  const agent = session.agent === "default" ? "" : `agent ${oneLine(session.agent)}`;
  const facts = [session.branch ?? "", modelName(session.model), agent, ...more].filter(Boolean);
  screen.line(`${screen.paint("bold", session.name)}  ${screen.paint("dim", facts.join(" · "))}`);
}
