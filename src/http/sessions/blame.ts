// Which step wrote each line of a file.
import { withCaller } from "../../core/caller.ts";
import { agentTraceOf } from "../../explore/blame/agent-trace.ts";
import { blameInCheckout } from "../../explore/blame/in-checkout.ts";
import { blameInSession } from "../../explore/blame/in-session.ts";
import type { Blame } from "../../explore/blame/result.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { workspaceAt } from "../routing/request.ts";
import { route } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import { sessionRoute } from "./find.ts";
import * as wire from "./wire/blame.ts";

/** A prompt can be long and have many lines, so each step is given once. */
function presentBlame({ path, lines }: Blame): wire.Blame {
  const steps = new Set(lines.flatMap(({ step }) => step ?? []));
  return {
    path,
    lines: lines.map(({ line, text, step }) => ({ line, text, entry_id: step?.entryId ?? null })),
    steps: Array.from(steps, ({ isRewound, ...step }) => ({ ...snake(step), abandoned: isRewound })),
  };
}

const blameInWorkspace = (runtime: SandboxRuntime, { workspace, path, ...range }: wire.CheckoutBlameQuery) =>
  blameInCheckout(withCaller(runtime, { cwd: workspaceAt(workspace) }), path, range);

export const blameRoutes = [
  sessionRoute({
    on: "GET /v1/sessions/{id}/blame",
    summary: "The step that wrote each line of one of its files",
    query: wire.BlameQuery,
    reply: wire.Blame,
    handle: async ({ runtime, session, query: { path, ...range } }) =>
      presentBlame(await blameInSession(runtime, session, path, range)),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/agent-trace",
    summary: "The blame of one of its files, as an Agent Trace record",
    query: wire.BlameQuery,
    reply: wire.AgentTrace,
    handle: async ({ runtime, session, query: { path, ...range } }) =>
      agentTraceOf(await blameInSession(runtime, session, path, range)),
  }),
  route({
    on: "GET /v1/blame",
    summary: "The step that wrote each line of a file in a checkout of the user's",
    query: wire.CheckoutBlameQuery,
    reply: wire.Blame,
    handle: async ({ runtime, query }) => presentBlame(await blameInWorkspace(runtime, query)),
  }),
  route({
    on: "GET /v1/agent-trace",
    summary: "The blame of a file in a checkout of the user's, as an Agent Trace record",
    query: wire.CheckoutBlameQuery,
    reply: wire.AgentTrace,
    handle: async ({ runtime, query }) => agentTraceOf(await blameInWorkspace(runtime, query)),
  }),
];
