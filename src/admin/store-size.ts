import { groupBy } from "../core/groups.ts";
import { formatBytes, listSome } from "../core/text/text.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { listSessions } from "../store/conversation/sessions.ts";
import { measureStore } from "../store/files/usage.ts";

/** How much the store's files take, and how much of that each session alone needs, largest first. */
export async function describeSize({ store, home }: Pick<Runtime, "home" | "store">): Promise<string> {
  const { total, own, shared } = await measureStore(store.db, home);
  const sessions = groupBy(await listSessions(store.db), ({ sandboxId }) => sandboxId);
  const shares = [...own]
    .sort(([, a], [, b]) => b - a)
    .flatMap(([id, bytes]) => {
      const names = sessions.get(id)?.flatMap(({ name, parent }) => (parent ? [] : name));
      return names?.length ? `${listSome(names, 2)} ${formatBytes(bytes)}` : [];
    });
  return [
    `${formatBytes(total.database)} of files in the database and ${formatBytes(total.home)} in the home`,
    shared > 0 && `${formatBytes(shared)} shared between sessions`,
    shares.length > 0 && `needed by one alone: ${listSome(shares)}`,
  ]
    .filter(Boolean)
    .join("; ");
}
