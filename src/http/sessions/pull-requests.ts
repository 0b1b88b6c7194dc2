// Pushing a session's work, and its pull request.

import type { InboxRow } from "../../core/inbox.ts";
import { sendFeedback } from "../../sessions/pull-requests/feedback.ts";
import { openPullRequest } from "../../sessions/pull-requests/open.ts";
import { pushSession } from "../../sessions/pull-requests/push.ts";
import { pullRequestStatus } from "../../sessions/pull-requests/status.ts";
import { eachOf } from "../../sessions/pull-requests/summary.ts";
import { once } from "../routing/once.ts";
import { sessionRoute } from "./find.ts";
import { presentPullRequest } from "./present.ts";
import * as wire from "./wire/pull-requests.ts";
import { withGateOptions } from "./work.ts";

export const pullRequestRoutes = [
  sessionRoute({
    on: "POST /v1/sessions/{id}/push",
    summary: "Commit its work, and push it",
    body: wire.Push,
    reply: wire.Pushed,
    handle: async ({ runtime, session, body, warnings }) =>
      withWarnings(await pushSession(runtime, session, withGateOptions(body)), warnings),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/pull-request",
    summary: "Push its work, and open its pull request or update the one that it has",
    body: wire.OpenPullRequest,
    reply: wire.OpenedPullRequest,
    handle: async ({ runtime, session, body, warnings }) =>
      withWarnings(await openPullRequest(runtime, session, withGateOptions(body)), warnings),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/pull-request",
    summary: "Ask the forge for its pull request, with checks and reviews",
    reply: wire.PullRequests,
    handle: async ({ runtime, session, request }) => ({
      data: eachOf(await pullRequestStatus(runtime, session, { signal: request.signal })).map(presentPullRequest),
    }),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/pull-request/feedback",
    summary: "Prompt it with the review comments and failed checks that it has not had",
    body: wire.SendFeedback,
    status: 202,
    reply: wire.SentFeedback,
    async handle(call) {
      const { runtime, server, session, body, warnings } = call;
      const idsOf = (row?: InboxRow) => ({ item_id: row?.entryId ?? null, response_id: row?.runId ?? null });
      const ids = await once<ReturnType<typeof idsOf>>(call, async (remember) => {
        const options = { fromAnyone: body.from_anyone, ignoreBlockers: body.ignore_blockers };
        const row = await sendFeedback(runtime, session, options, (tx, row) => remember(tx, idsOf(row)));
        if (row) runtime.runs.attach(session, row, server.background.options);
        return idsOf(row);
      });
      return { ...ids, warnings };
    },
  }),
];

export const withWarnings = <Result extends { readonly warnings?: readonly string[] }>(
  result: Result,
  notices: readonly string[],
) => ({ ...result, warnings: [...notices, ...(result.warnings ?? [])] });
