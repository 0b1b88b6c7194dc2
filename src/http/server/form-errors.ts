// A refused body in the words of the board's forms: "Step 4: “Name” is empty", where the API says `steps.3.name`.
import { badInput, type OffshootError } from "../../core/errors.ts";
import { clip, plural } from "../../core/text/text.ts";
import type { InvalidFields, Issue } from "../routing/request.ts";

/** The fields whose label is not their name. */
const labels: Readonly<Record<string, string>> = {
  agent_id: "Agent",
  model_override: "Model",
  base: "Start from",
  pr: "Start from",
  from: "Branch",
  checkout_branch: "Work on branch",
  timeout_seconds: "Time limit",
  content: "Message",
  q: "Search",
  search_query: "Search",
  on_complete: "When a run completes",
  on_failure: "When a run fails",
  on_message: "When you send a message",
};

/** What a form calls one row of a list. */
const rows: Readonly<Record<string, string>> = { steps: "Step", entrants: "Entrant", repositories: "Checkout" };

const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export function inFormWords({ issues }: InvalidFields): OffshootError {
  const hints = issues.flatMap((issue) => (issue.code === "custom" && issue.params?.hint) || []);
  return badInput([...new Set(issues.map(sentenceOf))].join("\n"), hints[0] ?? "Change that, and try again.");
}

function sentenceOf(issue: Issue): string {
  const { path } = issue;
  const row = rows[String(path[0])];
  const place = row && typeof path[1] === "number" ? `${row} ${path[1] + 1}: ` : "";
  if (issue.code === "custom") return clip(`${place}${capitalized(issue.message)}.`, 300);
  const field = path.findLast((part) => typeof part === "string");
  const subject = field ? `“${labels[field] ?? capitalized(field.replaceAll("_", " "))}”` : "The form";
  return clip(`${place}${subject} ${problemOf(issue)}.`, 300);
}

function problemOf(issue: Issue): string {
  switch (issue.code) {
    case "too_small":
      return issue.origin === "string" || issue.origin === "array" ? "cannot be empty" : "is too small";
    case "too_big":
      if (issue.origin === "array") return `can have at most ${plural(Number(issue.maximum), "row")}`;
      return issue.origin === "string"
        ? `can have at most ${plural(Number(issue.maximum), "character")}`
        : "is too large";
    case "invalid_format":
      return "has a character that it cannot have";
    default:
      return "cannot have that value";
  }
}
