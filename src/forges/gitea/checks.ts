import { z } from "zod";
import type { Api } from "../api/api.ts";
import { unlessRefused } from "../api/refusal.ts";
import type { Check, ForgeRepository } from "../forge.ts";
import { logTailBytes, plainLog } from "../log.ts";
import { statusShape } from "../wire.ts";

const statusesShape = z
  .object({ statuses: z.array(statusShape.extend({ status: z.string() })).nullable() })
  .transform(({ statuses }) => statuses ?? []);

const jobsShape = z.object({ jobs: z.array(z.object({ id: z.number(), html_url: z.string() })).nullable() });

/** Gitea counts any other state as a failure, a warning too. */
const states: Record<string, Check["state"]> = { pending: "pending", success: "passed", skipped: "skipped" };

export async function checksOf(api: Api, { url }: ForgeRepository, commit: string): Promise<Check[]> {
  const statuses = await api.list("GET /repos/{owner}/{repo}/commits/{commit}/status", { commit }, statusesShape);
  return statuses.map(({ id, context, status, description, target_url }) => ({
    id: `status:${id}`,
    name: context,
    state: states[status] ?? "failed",
    summary: description,
    // A job of Gitea Actions has only a path.
    url: target_url.startsWith("/") ? new URL(url).origin + target_url : target_url || null,
  }));
}

/** Gitea holds a log only for a job of its own Actions, and nothing but their common page leads from a status to it. */
export async function logOf(api: Api, { url }: ForgeRepository, check: Check): Promise<string | undefined> {
  const page = check.url?.startsWith(`${url}/`) && check.url.match(/\/actions\/runs\/\d+\/jobs\/\d+$/)?.[0];
  if (!page) return undefined;
  const request = api.request("GET /repos/{owner}/{repo}/actions/jobs", { limit: 50 }, jobsShape);
  const job = (await unlessRefused(request, 403, 404))?.jobs?.find(({ html_url }) => html_url.endsWith(page));
  const log = job && (await api.tail("GET /repos/{owner}/{repo}/actions/jobs/{id}/logs", { id: job.id }, logTailBytes));
  return log ? plainLog(log) : undefined;
}
