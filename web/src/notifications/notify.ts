import type { NotificationFrame } from "offshoot/client";
import { navigate } from "wouter/use-browser-location";
import { client } from "../api/client.ts";
import { isLookedAt } from "./looking.ts";

type Notified = Extract<NotificationFrame, { type: "notification" }>;

const headings: Record<Notified["reason"], string> = {
  waiting: "Waiting for you",
  finished: "Finished",
  failed: "Failed",
  interrupted: "Interrupted",
};

/**
 * Shows notifications until `signal` aborts. One tab does that for all, hidden or not, and when it closes the next gets the lock.
 * So each is shown once, and they take one of the browser's six connections.
 */
export async function showNotifications(signal: AbortSignal): Promise<void> {
  await navigator.locks.request("offshoot.notifying", { signal }, async () => {
    for await (const frame of client.notifications({ signal }))
      if (frame.type === "notification" && !(await isLookedAt([frame.session_id, frame.task_id]))) show(frame);
  });
}

function show({ session_id, task_id, reason, title, text }: Notified): void {
  const notification = new Notification(`${headings[reason]}: ${title}`, { body: text });
  notification.onclick = () => {
    window.focus();
    navigate(task_id ? `/t/${task_id}/s/${session_id}` : `/s/${session_id}`);
    notification.close();
  };
}
