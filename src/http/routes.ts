import { agentRoutes } from "./agents/routes.ts";
import { raceRoutes } from "./races/routes.ts";
import { openApiOf } from "./routing/openapi.ts";
import { type Route, route } from "./routing/route.ts";
import { conversationRoutes } from "./sessions/conversation.ts";
import { createRoute } from "./sessions/create.ts";
import { forkRoute } from "./sessions/fork.ts";
import { eventRoutes } from "./sessions/input.ts";
import { sessionRoutes } from "./sessions/lifecycle.ts";
import { workRoutes } from "./sessions/work.ts";
import { serverRoutes } from "./system/routes.ts";
import { taskRoutes } from "./tasks/routes.ts";

/** All of the API. */
export const routes: readonly Route[] = [
  ...serverRoutes,
  createRoute,
  ...sessionRoutes,
  ...agentRoutes,
  ...eventRoutes,
  ...conversationRoutes,
  forkRoute,
  ...workRoutes,
  ...taskRoutes,
  ...raceRoutes,
  route({ on: "GET /openapi.json", summary: "This description", handle: async () => openApiOf(routes) }),
];
