import { agentRoutes } from "./api/agents.ts";
import { conversationRoutes } from "./api/conversation.ts";
import { eventRoutes } from "./api/events.ts";
import { serverRoutes } from "./api/server.ts";
import { sessionRoutes } from "./api/sessions.ts";
import { workRoutes } from "./api/work.ts";
import { openApiOf } from "./openapi.ts";
import { raceRoutes } from "./races.ts";
import { type Route, route } from "./route.ts";
import { taskRoutes } from "./tasks/routes.ts";

/** All of the API. */
export const routes: readonly Route[] = [
  ...serverRoutes,
  ...sessionRoutes,
  ...agentRoutes,
  ...eventRoutes,
  ...conversationRoutes,
  ...workRoutes,
  ...taskRoutes,
  ...raceRoutes,
  route({ on: "GET /openapi.json", summary: "This description", handle: async () => openApiOf(routes) }),
];
