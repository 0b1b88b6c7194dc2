import { type KeyboardEvent as ReactKeyboardEvent, useEffect, useEffectEvent } from "react";

/** Calls `action` when `key` is pressed alone, unless the person is typing or something is open over the page. */
export function useShortcut(key: string, action: () => void): void {
  const onKeyDown = useEffectEvent((event: KeyboardEvent) => {
    if (event.key !== key || event.metaKey || event.ctrlKey || event.altKey || event.defaultPrevented) return;
    if (event.target instanceof Element && event.target.closest("input, textarea, select")) return;
    if (document.querySelector("dialog[open], [role=menu]:popover-open")) return;
    event.preventDefault();
    action();
  });
  useEffect(() => {
    document.addEventListener("keydown", onKeyDown);
    return () => document.removeEventListener("keydown", onKeyDown);
  }, []);
}

/** Lets the arrow keys, Home and End move the focus among a container's `selector`. Gives what took the focus. */
export function moveFocus(
  event: ReactKeyboardEvent<HTMLElement>,
  selector: string,
  direction: "vertical" | "horizontal",
): HTMLElement | undefined {
  const all = [...event.currentTarget.querySelectorAll<HTMLElement>(selector)];
  const now = all.indexOf(event.target as HTMLElement);
  const [back, forward] = direction === "vertical" ? ["ArrowUp", "ArrowDown"] : ["ArrowLeft", "ArrowRight"];
  const index = { [back]: now - 1, [forward]: (now + 1) % all.length, Home: 0, End: -1 }[event.key];
  if (index === undefined || now < 0) return undefined;
  event.preventDefault();
  all.at(index)?.focus();
  return all.at(index);
}

/** A key handler that calls `action` on Ctrl-Enter, or Cmd-Enter. */
export const onModEnter = (action: () => void) => (event: ReactKeyboardEvent) => {
  if (event.key !== "Enter" || !(event.metaKey || event.ctrlKey)) return;
  event.preventDefault();
  action();
};
