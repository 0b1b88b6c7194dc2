import { z } from "zod";
import { clip } from "../../core/text/text.ts";
import type { Api } from "../api/api.ts";
import { unlessRefused } from "../api/refusal.ts";
import type { Check } from "../forge.ts";
import { logTailBytes, plainLog } from "../log.ts";
import { optionalText, statusShape } from "../wire.ts";

const runShape = z.object({
  id: z.number(),
  name: z.string(),
  conclusion: z.string().nullable(),
  html_url: z.string().nullable(),
  app: z.object({ slug: z.string().optional() }).nullable(),
  check_suite: z.object({ id: z.number() }).nullable(),
  output: z.object({ title: optionalText, summary: optionalText, text: optionalText, annotations_count: z.number() }),
});
type Run = z.output<typeof runShape>;

const runsShape = z.object({ check_runs: z.array(runShape) }).transform(({ check_runs }) => check_runs);

const statusesShape = z
  .object({ statuses: z.array(statusShape.extend({ state: z.string() })) })
  .transform(({ statuses }) => statuses);

const workflowRunShape = z.object({
  id: z.number(),
  check_suite_id: z.number().optional(),
  workflow_id: z.number(),
  event: z.string(),
});
const workflowRunsShape = z.object({ workflow_runs: z.array(workflowRunShape) }).transform((all) => all.workflow_runs);

const annotationsShape = z.array(
  z.object({ path: z.string(), start_line: z.number(), annotation_level: optionalText, message: optionalText }),
);

/** Any other conclusion or state keeps a pull request from being merged, as a failure does. */
const states: Record<string, Check["state"]> = {
  pending: "pending",
  success: "passed",
  neutral: "skipped",
  skipped: "skipped",
};

const maxAnnotations = 50;
const maxTextChars = 8000;

export async function checksOf(api: Api, commit: string): Promise<Check[]> {
  const route = "GET /repos/{owner}/{repo}/commits/{commit}";
  const runs = await api.list(`${route}/check-runs`, { commit, filter: "latest" }, runsShape);
  const statuses = await api.list(`${route}/status`, { commit }, statusesShape);
  return [
    ...(await withoutSuperseded(api, commit, runs)).map(({ id, name, conclusion, output, html_url }) => ({
      id: `run:${id}`,
      name,
      state: states[conclusion ?? "pending"] ?? "failed",
      summary: clip(output.title || output.summary, 500),
      url: html_url,
    })),
    ...statuses.map(({ id, context, state, description, target_url }) => ({
      id: `status:${id}`,
      name: context,
      state: states[state] ?? "failed",
      summary: description,
      url: target_url || null,
    })),
  ];
}

/**
 * GitHub's `latest` holds within a suite, and a workflow gets a new suite each time it is triggered. The name alone
 * does not tell which runs replace each other, since two workflows may each have a job called `build`.
 */
async function withoutSuperseded(api: Api, commit: string, runs: readonly Run[]): Promise<readonly Run[]> {
  if (new Set(runs.map(({ name }) => name)).size === runs.length) return runs;
  const request = api.list("GET /repos/{owner}/{repo}/actions/runs", { head_sha: commit }, workflowRunsShape);
  const workflowRuns = (await unlessRefused(request, 403, 404)) ?? [];
  const triggers = new Map(workflowRuns.map((run) => [run.check_suite_id, `${run.workflow_id} ${run.event}`]));
  const keyOf = ({ name, check_suite: suite }: Run) => `${triggers.get(suite?.id) ?? suite?.id}\n${name}`;
  return [...new Map(runs.toSorted((a, b) => a.id - b.id).map((run) => [keyOf(run), run])).values()];
}

export async function logOf(api: Api, check: Check): Promise<string | undefined> {
  const id = check.id.match(/^run:(\d+)$/)?.[1];
  const route = "GET /repos/{owner}/{repo}/check-runs/{id}";
  const run = id && (await unlessRefused(api.request(route, { id }, runShape), 404));
  if (!run) return undefined;
  const { summary, text, annotations_count } = run.output;
  const annotations = annotations_count
    ? await api.request(`${route}/annotations`, { id, per_page: maxAnnotations }, annotationsShape)
    : [];
  const notes = annotations.map((each) => `${each.path}:${each.start_line}: ${each.annotation_level}: ${each.message}`);
  const log = run.app?.slug === "github-actions" ? await jobLog(api, run.id) : "";
  const report = [summary, text, notes.join("\n")].map((part) => clip(part, maxTextChars));
  return [log, ...report].filter(Boolean).join("\n\n") || undefined;
}

/** A job has the id of its check run. Its log may have expired, or need a permission that the token lacks. */
async function jobLog(api: Api, id: number): Promise<string> {
  return plainLog((await api.tail("GET /repos/{owner}/{repo}/actions/jobs/{id}/logs", { id }, logTailBytes)) ?? "");
}
