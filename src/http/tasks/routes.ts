import type { Route } from "../routing/route.ts";
import { cardRoutes } from "./cards.ts";
import { reviewRoutes } from "./review.ts";
import { setUpRoutes } from "./setup.ts";

export const taskRoutes: readonly Route[] = [...setUpRoutes, ...cardRoutes, ...reviewRoutes];
