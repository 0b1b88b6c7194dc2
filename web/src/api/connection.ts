import { useEffect, useSyncExternalStore } from "react";
import { createSignal } from "../ui/signal.ts";

const lostStreams = createSignal(0);

/** While `lost`, the page says that it is reconnecting. */
export function useReconnecting(lost: boolean): void {
  useEffect(() => {
    if (!lost) return undefined;
    lostStreams.set(lostStreams.get() + 1);
    return () => lostStreams.set(lostStreams.get() - 1);
  }, [lost]);
}

export const useIsReconnecting = () => useSyncExternalStore(lostStreams.subscribe, lostStreams.get) > 0;

function onVisibilityChange(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** A browser allows six connections to one server over all its tabs, so a hidden tab must hold no stream open. */
export const usePageVisible = () => useSyncExternalStore(onVisibilityChange, () => !document.hidden);
