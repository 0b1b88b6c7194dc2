// Which step wrote each line of a file.
import { withCaller } from "../../core/caller.ts";
import { blameInCheckout } from "../../explore/blame/in-checkout.ts";
import { blameInSession } from "../../explore/blame/in-session.ts";
import type { Blame } from "../../explore/blame/result.ts";
import { workspaceAt } from "../routing/request.ts";
import { route } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import { Name } from "../routing/wire.ts";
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

export const blameRoutes = [
  sessionRoute({
    on: "GET /v1/sessions/{id}/blame",
    summary: "The step that wrote each line of one of its files",
    query: wire.BlameQuery,
    reply: wire.Blame,
    handle: async ({ runtime, session, query: { path, ...range } }) =>
      presentBlame(await blameInSession(runtime, session, path, range)),
  }),
  route({
    on: "GET /v1/blame",
    summary: "The step that wrote each line of a file in a checkout of the user's",
    query: wire.BlameQuery.extend({ workspace: Name.describe("The folder that the path starts from.") }),
    reply: wire.Blame,
    handle: async ({ runtime, query: { workspace, path, ...range } }) =>
      presentBlame(await blameInCheckout(withCaller(runtime, { cwd: workspaceAt(workspace) }), path, range)),
  }),
];
