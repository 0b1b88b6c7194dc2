// Choosing the session that the chat opens, and removing those that it created and never used.
import { outsideRuns } from "../../app/extensions/capabilities.ts";
import { notFound, OffshootError } from "../../core/errors.ts";
import type { Extension, Offshoot, Session } from "../../index.ts";
import { scopeBehind } from "../../library/adapter/check.ts";
import { findSession } from "../../sessions/find.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { readSession, type SessionRecord } from "../../store/conversation/sessions.ts";

/** Calls an operation that the library has no method for. */
export const operate = <Value>(
  offshoot: Offshoot,
  { id }: Session,
  operation: (runtime: Runtime, session: SessionRecord) => Value | Promise<Value>,
): Promise<Value> =>
  scopeBehind(offshoot).run(async (runtime) => operation(runtime, await readSession(runtime.store.db, id)));

/** The id of the session with this name, id or prefix. The library itself takes no prefixes. */
export const findByPrefix = (offshoot: Offshoot, given: string): Promise<string> =>
  scopeBehind(offshoot).run(async (runtime) => (await findSession(runtime, given)).id);

/** The sessions that a person has prompted in this repository, the most recently active first. */
export const promptedSessions = async (offshoot: Offshoot, repo: string) =>
  (await offshoot.listSessions({ repo }))
    .filter(({ parentId, title }) => !parentId && title)
    .sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));

export async function findLatest(offshoot: Offshoot, repo: string): Promise<string> {
  const [latest] = await promptedSessions(offshoot, repo);
  if (latest) return latest.id;
  throw notFound(`There is no session for ${repo}.`, "Start one with 'offshoot chat'.");
}

/** The sessions that this chat has created. A session that nobody has prompted is removed when the chat leaves it. */
export class CreatedSessions {
  readonly #ids = new Set<string>();

  /** This extension also records the sessions that other extensions create. */
  readonly extension: Extension = outsideRuns((api) =>
    api.on("session_start", ({ reason }, { sessionId }) => {
      if (reason === "new" || reason === "fork") this.add(sessionId);
    }),
  );

  add(id: string): void {
    this.#ids.add(id);
  }

  /** Returns whether the session was removed. Removal is not forced, so a session whose folder holds work is kept. */
  async removeIfUnused(session: Session): Promise<boolean> {
    if (!this.#ids.delete(session.id)) return false;
    try {
      const { title, status, forkedFrom, usage } = await session.info();
      // A fork has its source's title. A session that was prompted and then rewound to its start has spent tokens.
      const isUnused = forkedFrom
        ? usage.inputTokens === 0 && !(await session.entries()).some(({ kind }) => kind === "user")
        : !title;
      return isUnused && status === "idle" && (await session.remove()).removed;
    } catch (error) {
      if (error instanceof OffshootError) return false;
      throw error;
    }
  }
}
