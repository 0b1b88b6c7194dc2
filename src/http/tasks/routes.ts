import type { Route } from "../route.ts";
import { cardRoutes } from "./cards.ts";
import { reviewRoutes } from "./review.ts";
import { setUpRoutes } from "./set-up.ts";

export const taskRoutes: readonly Route[] = [...setUpRoutes, ...cardRoutes, ...reviewRoutes];
