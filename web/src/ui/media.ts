import { useSyncExternalStore } from "react";

const narrow = matchMedia("(width < 1000px)");

function subscribe(listener: () => void) {
  narrow.addEventListener("change", listener);
  return () => narrow.removeEventListener("change", listener);
}

/** Whether the window has no room for a side panel. */
export const useNarrow = () => useSyncExternalStore(subscribe, () => narrow.matches);

/** On a touch screen, a field that takes the focus covers half the page with a keyboard. */
export const isTouched = () => matchMedia("(pointer: coarse)").matches;
