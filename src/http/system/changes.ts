// One stream for the whole store, since a browser has only six connections to spend.
import { setTimeout as sleep } from "node:timers/promises";
import { Wakeup } from "../../core/async/wakeup.ts";
import { taskIdOf } from "../../store/board/task-sessions.ts";
import { taskTopic } from "../../store/board/tasks.ts";
import { workflowTopic } from "../../store/board/workflows.ts";
import { sessionOfTopic } from "../../store/coordination/changes.ts";
import type { Store } from "../../store/store.ts";
import type { StreamMessage } from "../routing/sse.ts";
import type { ChangeFrame } from "./wire.ts";

/** Each frame makes a page fetch something, so a burst of changes is sent as one. */
const gatherMs = 100;
const maxTopics = 10_000;

export async function* changeFrames(
  store: Store,
  signal: AbortSignal,
): AsyncGenerator<StreamMessage<ChangeFrame>[], void> {
  const wakeup = new Wakeup();
  const topics = new Set<string | undefined>();
  using _ = store.changes.subscribeToAll((topic) => {
    topics.add(topics.size < maxTopics ? topic : undefined);
    wakeup.wake();
  });
  let seen = await fingerprintOf(store);
  yield [{ frame: { type: "open" } }];
  while (!signal.aborted) {
    await wakeup.wait({ signal });
    const taken = [...topics];
    topics.clear();
    const idsOf = (kind: string) => taken.flatMap((topic) => (topic?.startsWith(kind) ? topic.slice(kind.length) : []));
    const session_ids = taken.flatMap((topic) => sessionOfTopic(topic ?? "") ?? []);
    // A card shows the status of its task's sessions.
    const theirTasks = await Promise.all(session_ids.map((id) => taskIdOf(store.db, id)));
    const task_ids = [...new Set([...idsOf(taskTopic("")), ...theirTasks.filter((id) => id !== undefined)])];
    const workflow_ids = idsOf(workflowTopic(""));
    if (session_ids.length + task_ids.length + workflow_ids.length > 0)
      yield [{ frame: { type: "changed", session_ids, task_ids, workflow_ids } }];
    // Wake-ups may have been missed, and a process that dies sends none.
    if (taken.includes(undefined) && !signal.aborted) {
      const before = seen;
      seen = await fingerprintOf(store);
      if (seen !== before) yield [{ frame: { type: "open" } }];
    }
    await sleep(gatherMs, undefined, { signal }).catch(() => {});
  }
}

async function fingerprintOf({ db, leases }: Store): Promise<string> {
  const totals = await db
    .selectFrom("sessions")
    .select(({ fn }) => [fn.countAll().as("count"), fn.max("updated_at").as("latest")])
    .execute();
  return JSON.stringify([totals, (await leases.live()).map(({ resource }) => resource).sort()]);
}
