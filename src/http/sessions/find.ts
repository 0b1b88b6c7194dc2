import { findSession } from "../../sessions/find.ts";
import { routeFinding } from "../routing/route.ts";

/** A route on the session in its path, which is given by its id or its name. */
export const sessionRoute = routeFinding(async (runtime, id) => ({
  session: await findSession(runtime, id, { exact: true }),
}));
