// Pushes and pull requests, as rows.
import { plural } from "../../../core/text/text.ts";
import type { OpenedPullRequest } from "../../../sessions/pull-requests/open.ts";
import type { Pushed } from "../../../sessions/pull-requests/push.ts";
import type { PullRequestView } from "../../../views/pull-request.ts";
import { prefixOf, stateStyles } from "../../print/pull-requests.ts";
import { failureRows, noteRow } from "./reports.ts";
import { indent, type Row, row, type Span } from "./rows.ts";

type InCheckout<Result> = Result & { readonly dir?: string };

const linkRow = (url: string): Row => ({ ...row(indent, [url]), copyable: true });
const stateSpan = (state: keyof typeof stateStyles): Span => [state.replace("_", " "), stateStyles[state]];

export const pushedRow = ({ dir, remote, branch, commit, updated }: InCheckout<Pushed>): Row =>
  updated
    ? noteRow(`${prefixOf(dir)}Pushed ${commit.slice(0, 10)} to ${branch} on ${remote}.`, "green")
    : noteRow(`${prefixOf(dir)}Nothing new to push to ${branch} on ${remote}.`);

export function openedRows({ dir, number, state, branch, url }: InCheckout<OpenedPullRequest>): Row[] {
  const text = state ? `Pull request #${number} is ${state}:` : `Pushed ${branch}. Open its pull request at:`;
  return [noteRow(prefixOf(dir) + text, "green"), linkRow(url)];
}

export function pullRequestRows(pull: PullRequestView): Row[] {
  const { number, state, title, url, draft, branch, base, checks, reviews, comments, problem } = pull;
  const facts = [`${branch} into ${base}`, draft && "draft", plural(comments, "comment")];
  return [
    row(["· ", "dim"], [`#${number} `], stateSpan(state), [`  ${title}`, "bold"]),
    linkRow(url),
    row(indent, [facts.filter(Boolean).join(" · "), "dim"]),
    ...checks.map((check) => row(["  check   ", "dim"], stateSpan(check.state), [`: ${check.name}`])),
    ...reviews.map(({ author, verdict }) => row(["  review  ", "dim"], stateSpan(verdict), [`: ${author}`])),
    ...(problem ? failureRows(problem) : []),
  ];
}
