import { agentRoutes } from "./agents/routes.ts";
import { raceRoutes } from "./races/routes.ts";
import { openApiOf } from "./routing/openapi.ts";
import { type Route, route } from "./routing/route.ts";
import { allowedRoutes } from "./sessions/allowed.ts";
import { bisectRoutes } from "./sessions/bisect.ts";
import { blameRoutes } from "./sessions/blame.ts";
import { conversationRoutes } from "./sessions/conversation.ts";
import { createRoute } from "./sessions/create.ts";
import { forkRoute } from "./sessions/fork.ts";
import { inputRoutes } from "./sessions/input.ts";
import { lifecycleRoutes } from "./sessions/lifecycle.ts";
import { pullRequestRoutes } from "./sessions/pull-requests.ts";
import { serviceRoutes } from "./sessions/services.ts";
import { timelineRoutes } from "./sessions/timeline.ts";
import { workRoutes } from "./sessions/work.ts";
import { deletedRoute } from "./system/deleted.ts";
import { systemRoutes } from "./system/routes.ts";
import { cardRoutes } from "./tasks/cards.ts";
import { reviewRoutes } from "./tasks/review.ts";
import { setupRoutes } from "./tasks/setup.ts";

/** Every route, in the order of /openapi.json. */
export const routes: readonly Route[] = [
  ...systemRoutes,
  createRoute,
  ...lifecycleRoutes,
  ...agentRoutes,
  ...inputRoutes,
  ...allowedRoutes,
  ...conversationRoutes,
  forkRoute,
  ...workRoutes,
  ...timelineRoutes,
  ...bisectRoutes,
  ...blameRoutes,
  ...serviceRoutes,
  ...pullRequestRoutes,
  ...setupRoutes,
  ...cardRoutes,
  ...reviewRoutes,
  ...raceRoutes,
  deletedRoute,
  route({ on: "GET /openapi.json", summary: "This description", handle: async () => openApiOf(routes) }),
];
