import type { CheckState, PullRequestLink, PullRequestState, Verdict } from "../../core/pull-requests.ts";
import { plural } from "../../core/text/text.ts";
import type { OpenedPullRequest, PullRequestResult } from "../../sessions/pull-requests/open.ts";
import type { PushResult } from "../../sessions/pull-requests/push.ts";
import { eachOf } from "../../sessions/pull-requests/summary.ts";
import type { PullRequestView } from "../../views/pull-request.ts";
import { formatAge, oneLine, printTable } from "./layout.ts";
import type { Screen, Style } from "./screen.ts";

export const stateStyles: Record<PullRequestState | CheckState | Verdict, Style> = {
  ...{ open: "green", merged: "cyan", closed: "red" },
  ...{ pending: "yellow", passed: "green", failed: "red", skipped: "dim" },
  ...{ approved: "green", changes_requested: "red", commented: "dim" },
} as const;

const paintState = (out: Screen, state: keyof typeof stateStyles) =>
  out.paint(stateStyles[state], state.replace("_", " "));

export const paintPullRequest = (out: Screen, { number, state }: PullRequestLink): string =>
  out.paint(stateStyles[state], `#${number} ${state}`);

export const prefixOf = (dir?: string): string => (dir ? `${oneLine(dir)}: ` : "");

export function printPushed(out: Screen, result: PushResult): void {
  for (const { dir, remote, branch, commit, updated } of eachOf(result)) {
    const [what, where] = [commit.slice(0, 10), oneLine(`${branch} on ${remote}`)];
    const said = updated ? out.paint("green", `Pushed ${what} to ${where}.`) : `Nothing new to push to ${where}.`;
    out.line(prefixOf(dir) + said);
  }
}

export function printOpened(out: Screen, result: PullRequestResult): void {
  for (const pull of eachOf<OpenedPullRequest>(result)) {
    const what = pull.state
      ? `Pull request ${paintPullRequest(out, pull)}:`
      : `Pushed ${oneLine(pull.branch)}. Open its pull request at`;
    out.line(`${prefixOf(pull.dir)}${what} ${oneLine(pull.url)}`);
  }
}

export function printPullRequest(out: Screen, pull: PullRequestView): void {
  const { title, draft, branch, base, checks, reviews, comments, problem } = pull;
  const facts = [
    `${branch} into ${base}`,
    draft && "draft",
    plural(comments, "comment"),
    `as of ${formatAge(pull.checkedAt)}`,
  ];
  out.line(`${paintPullRequest(out, pull)}  ${out.paint("bold", oneLine(title))}`);
  out.line(`  ${oneLine(pull.url)}`);
  out.line(out.paint("dim", `  ${oneLine(facts.filter(Boolean).join(" · "))}`));
  printTable(out, [
    ...checks.map(({ name, state }) => ["  check", paintState(out, state), oneLine(name)]),
    ...reviews.map(({ author, verdict }) => ["  review", paintState(out, verdict), oneLine(author)]),
  ]);
  if (problem)
    out.line(out.paint("yellow", `  It could not be refreshed. ${oneLine(`${problem.message} ${problem.hint}`)}`));
}
