import { z } from "zod";
import type { ForgeRepository } from "../../core/pull-requests.ts";
import type { Api } from "../api/api.ts";
import { unlessRefused } from "../api/refusal.ts";
import type { Check } from "../forge.ts";
import { logTailBytes, plainLog } from "../log.ts";
import { statusShape } from "../wire.ts";

const statusesShape = z
  .object({ statuses: z.array(statusShape.extend({ status: z.string() })).nullable() })
  .transform(({ statuses }) => statuses ?? []);

const pagesShape = z.array(z.object({ id: z.number(), html_url: z.string() })).nullable();
const runsShape = z.object({ workflow_runs: pagesShape }).transform(({ workflow_runs }) => workflow_runs ?? []);
const jobsShape = z.object({ jobs: pagesShape }).transform(({ jobs }) => jobs ?? []);

/** Gitea counts any other state as a failure, a warning too. */
const states: Record<string, Check["state"]> = { pending: "pending", success: "passed", skipped: "skipped" };

export async function checksOf(api: Api, { url }: ForgeRepository, commit: string): Promise<Check[]> {
  const statuses = await api.list("GET /repos/{owner}/{repo}/commits/{commit}/status", { commit }, statusesShape);
  return statuses.map(({ id, context, status, description, target_url }) => ({
    // Gitea numbers the statuses of each commit from 1.
    id: `status:${commit}:${id}`,
    name: context,
    state: states[status] ?? "failed",
    summary: description,
    // A job of Gitea Actions has only a path.
    url: target_url.startsWith("/") ? new URL(url).origin + target_url : target_url || null,
  }));
}

/** Gitea holds a log only for a job of its own Actions, and lists those only for a repository's administrators. */
export async function logOf(api: Api, { url }: ForgeRepository, check: Check): Promise<string | undefined> {
  const page = check.url?.startsWith(`${url}/`) && check.url.match(/\/actions\/runs\/\d+\/jobs\/\d+$/)?.[0];
  const id = page && (await unlessRefused(jobAt(api, page, check.id.split(":")[1]), 403, 404));
  const log = id && (await api.tail("GET /repos/{owner}/{repo}/actions/jobs/{id}/logs", { id }, logTailBytes));
  return log ? plainLog(log) : undefined;
}

/** Nothing but the path of their common page leads from a status to its job. */
async function jobAt(api: Api, page: string, commit: string | undefined): Promise<number | undefined> {
  const route = "GET /repos/{owner}/{repo}/actions/runs";
  const runs = await api.list(route, { head_sha: commit }, runsShape);
  const run = runs.find(({ html_url }) => html_url.endsWith(page.replace(/\/jobs\/\d+$/, "")));
  const jobs = run && (await api.list(`${route}/{id}/jobs`, { id: run.id }, jobsShape));
  return jobs?.find(({ html_url }) => html_url.endsWith(page))?.id;
}
