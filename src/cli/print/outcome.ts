import { describeRule } from "../../core/allow/rules.ts";
import { combineChanges, countChanges, hasChanges } from "../../core/file-changes.ts";
import { plural, printable } from "../../core/text/text.ts";
import type { EntryView } from "../../views/entry.ts";
import type { RunResult } from "../../views/result.ts";
import type { Cli } from "../cli.ts";
import { formatUsage, printNext } from "./layout.ts";
import type { Screen } from "./screen.ts";

/** How the command line reports each way in which a run can end. */
export const outcomes = {
  completed: { word: "Done", style: "green", exitCode: 0 },
  failed: { word: "Failed", style: "red", exitCode: 1 },
  max_turns: { word: "Out of turns", style: "yellow", exitCode: 1 },
  max_cost: { word: "Out of budget", style: "yellow", exitCode: 1 },
  waiting: { word: "Waiting for you", style: "yellow", exitCode: 3 },
  stopped: { word: "Stopped", style: "yellow", exitCode: 130 },
} as const;

/** How a run ended, and what to do next. */
export function printOutcome(cli: Cli, result: RunResult, thread: readonly EntryView[]): void {
  const { out } = cli;
  const { name, branch, claimed, pullRequest } = result.session;
  const entries = thread.filter(({ runId, kind }) => runId === result.runId && kind !== "note");
  const changes = combineChanges(entries);
  const turns = entries.filter(({ kind }) => kind === "assistant").length;
  const facts = [
    plural(turns, "turn"),
    ...(hasChanges(changes) ? [`${countChanges(changes)} changed`] : []),
    ...formatUsage(result.usage),
  ];
  const { word, style } = outcomes[result.status];
  out.line(`\n${out.paint([style, "bold"], word)}  ${out.paint("dim", facts.join(" · "))}`);
  if (result.error) cli.explain(result.error);
  printCancelled(out, result.cancelled);

  const promptAgain = [`offshoot run --session ${name}${claimed ? " --steer" : ""} "…"`, "continue"] as const;
  const land: [string, string] =
    pullRequest?.state === "open"
      ? [`offshoot push ${name}`, `update pull request #${pullRequest.number}`]
      : [`offshoot merge ${name}`, "land it"];
  const review = [[`offshoot diff ${name}`, "review the work"] as const, ...(branch ? [land] : [])];
  // Local paths are in no diff and no merge, so they alone give nothing to review.
  const next = changes.changed.length > 0 && result.status === "completed" ? [...review, promptAgain] : [promptAgain];
  printNext(out, result.question ? answersTo(name, result.question) : next);
}

export function printCancelled(screen: Screen, prompts: readonly string[] = []): void {
  for (const text of prompts) printHandedBack(screen, "This queued prompt was cancelled", text);
}

export function printHandedBack(screen: Screen, why: string, prompt: string | undefined): void {
  if (prompt) screen.line(`${why}:\n${printable(prompt).replace(/^/gm, "  ")}`);
}

/** How much of a question's id is printed, and is enough for `--question`. */
export const shortIdLength = 6;

/** Each command names the question, so that running it again cannot settle the next one. */
export function answersTo(name: string, { id, wants, suggestedRule: rule }: EntryView): [string, string][] {
  const only = `--question ${id.slice(0, shortIdLength)}`;
  if (wants === "answer") return [[`offshoot answer ${name} "…" ${only}`, "answer, and continue"]];
  const always: [string, string][] = rule
    ? [[`offshoot approve ${name} --always ${only}`, `also allow ${printable(describeRule(rule))}`]]
    : [];
  return [
    [`offshoot approve ${name} ${only}`, "run the call, and continue"],
    ...always,
    [`offshoot deny ${name} ${only}`, "continue without it"],
  ];
}
