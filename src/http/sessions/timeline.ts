import { compareEntries, countFilesBetween } from "../../sessions/files/kept-files.ts";
import { viewPath } from "../../sessions/files/view-path.ts";
import { snake } from "../routing/snake.ts";
import { sessionRoute } from "./find.ts";
import * as wire from "./wire/timeline.ts";

export const timelineRoutes = [
  sessionRoute({
    on: "GET /v1/sessions/{id}/files/view",
    summary: "What a path was at an entry: a folder's items, a file's text, or why there is none to show",
    query: wire.PathQuery,
    reply: wire.PathView,
    handle: ({ runtime, session, query }) => viewPath(runtime, session, query.at, query.path),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/files/compare",
    summary: "How its folder differed between two entries, with large files only named",
    query: wire.ComparisonQuery,
    reply: wire.Comparison,
    handle: async ({ runtime, session, query }) => snake(await compareEntries(runtime, session, query)),
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/files/count",
    summary: "How many files an entry changed, or differ since an earlier one. A rename is one",
    query: wire.FileCountQuery,
    reply: wire.FileCount,
    handle: async ({ runtime, session, query }) => ({ files: await countFilesBetween(runtime, session, query) }),
  }),
];
