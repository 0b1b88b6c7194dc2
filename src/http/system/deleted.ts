import { listRemoved } from "../../store/conversation/removed.ts";
import { paginate } from "../routing/paging.ts";
import { route } from "../routing/route.ts";
import { seconds } from "../routing/snake.ts";
import { pageOf, pageQuery } from "../routing/wire.ts";
import { Deletion } from "./wire.ts";

export const deletedRoute = route({
  on: "GET /v1/deleted",
  summary: "List the deleted tasks and sessions that can be brought back",
  query: pageQuery(100, "desc"),
  reply: pageOf(Deletion),
  async handle({ runtime, query }) {
    const oldestFirst = (await listRemoved(runtime.store.db)).toReversed();
    // What went with a task or a parent comes back only with that.
    const page = paginate(oldestFirst, query, ({ id, groupId }) => id === groupId);
    const data = page.data.map(({ id, kind, name, rows, removedAt }) => {
      const title = (rows.tasks ?? rows.sessions)?.[0]?.title ?? "";
      return { id, kind, name, title, deleted_at: seconds(removedAt) };
    });
    return { ...page, data };
  },
});
