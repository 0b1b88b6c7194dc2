import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { subjectOf } from "../../sessions/work/messages/subject.ts";
import type { Owner } from "../../sessions/work/owner.ts";
import type { TaskRecord } from "../../store/board/tasks.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";

/** `latest` is the task's latest session, if it has one left. */
export const ownerOfTask = ({ number, title, sandboxId }: TaskRecord, latest?: SessionRecord): Owner => ({
  name: `Task ${number}`,
  sandboxId,
  sessionName: latest?.name ?? "SESSION",
  network: latest?.settings.network ?? true,
  subject: async ({ checkout }) => subjectOf((await secretsOf(checkout.runtime, sandboxId)).mask(title)),
});
