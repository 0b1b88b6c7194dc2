import { z } from "zod";
import { listAllowRules, revokeAllowRule } from "../../sessions/lifecycle/allow-rules.ts";
import { AllowRuleView } from "../../views/entry-fields.ts";
import { sessionRoute } from "./find.ts";

const AllowRules = z.object({ data: z.array(AllowRuleView) }).meta({ id: "AllowRules" });

export const allowedRoutes = [
  sessionRoute({
    on: "GET /v1/sessions/{id}/allowed",
    summary: 'List the "always allow" rules',
    reply: AllowRules,
    handle: async ({ runtime, session }) => ({ data: await listAllowRules(runtime, session) }),
  }),
  sessionRoute({
    on: "DELETE /v1/sessions/{id}/allowed",
    summary: "Take back one rule or, with no query, all; and list the rest",
    query: AllowRuleView.partial(),
    reply: AllowRules,
    async handle({ runtime, session, query: { tool, prefix } }) {
      const which = tool === undefined && prefix === undefined ? "all" : { tool: tool ?? "", prefix };
      return { data: await revokeAllowRule(runtime, session, which) };
    },
  }),
];
