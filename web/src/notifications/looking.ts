// What the user is looking at, in any tab. A tab says so by holding a lock, which ends with the tab.
import { useEffect, useSyncExternalStore } from "react";

/** Browsers offer locks and notifications only on loopback or over HTTPS. */
export const canNotify = isSecureContext && "Notification" in window;

const lockName = (id: string) => `offshoot.looking.${id}`;

function onAttentionChange(listener: () => void) {
  const leaving = new AbortController();
  for (const type of ["focus", "blur", "visibilitychange"]) addEventListener(type, listener, leaving);
  // While the focus is in a preview, this page gets no event when the window loses it.
  const timer = setInterval(listener, 1000);
  return () => {
    leaving.abort();
    clearInterval(timer);
  };
}

/** No notification is shown for this session, or this task's sessions, while the page has the user's attention. */
export function useLookingAt(id: string | undefined): void {
  const isLooking = useSyncExternalStore(onAttentionChange, () => !document.hidden && document.hasFocus());
  useEffect(() => {
    if (!canNotify || !isLooking || !id) return undefined;
    const { promise: left, resolve: leave } = Promise.withResolvers<void>();
    void navigator.locks.request(lockName(id), { mode: "shared" }, () => left);
    return () => leave();
  }, [id, isLooking]);
}

export async function isLookedAt(ids: readonly (string | null)[]): Promise<boolean> {
  const { held = [] } = await navigator.locks.query();
  return ids.some((id) => id && held.some(({ name }) => name === lockName(id)));
}
