import type { Route } from "./route.ts";

/** All of the API. */
export const routes: readonly Route[] = [];
