import { findSession } from "../../sessions/find.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { RouteCall } from "../routing/route.ts";

/** The session in the path, by its id or its name. */
export const sessionIn = ({ runtime, params }: RouteCall<"id">): Promise<SessionRecord> =>
  findSession(runtime, params.id, { exact: true });
