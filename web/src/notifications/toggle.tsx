import { Bell, BellOff } from "lucide-react";
import { useEffect, useSyncExternalStore } from "react";
import { IconButton, toast, toastError } from "../ui/index.ts";
import { createSignal } from "../ui/signal.ts";
import { canNotify } from "./looking.ts";
import { showNotifications } from "./notify.ts";

const key = "offshoot.notifications";
const readChoice = () => canNotify && Notification.permission === "granted" && localStorage.getItem(key) === "on";

const enabled = createSignal(readChoice());
// Another tab may change the choice, and the browser's settings may take the permission back.
for (const type of ["storage", "focus"]) addEventListener(type, () => enabled.set(readChoice()));

function choose(choice: "on" | "off"): void {
  localStorage.setItem(key, choice);
  enabled.set(readChoice());
}

async function turnOn(): Promise<void> {
  if (!canNotify) {
    const hint = "Open the board at 127.0.0.1 or over HTTPS, in a desktop browser.";
    return toastError({ message: "The browser offers this page no notifications.", hint });
  }
  if ((await Notification.requestPermission()) !== "granted") {
    const hint = "Allow them in this site's settings, beside the address, and try again.";
    return toastError({ message: "The browser blocks this page's notifications.", hint });
  }
  choose("on");
  toast("While a tab of the board is open, you are told when a session needs you or has finished.");
}

export function NotificationsToggle() {
  const isOn = useSyncExternalStore(enabled.subscribe, enabled.get);
  useEffect(() => {
    if (!isOn) return undefined;
    const leaving = new AbortController();
    showNotifications(leaving.signal).catch((error) => leaving.signal.aborted || toastError(error));
    return () => leaving.abort();
  }, [isOn]);
  return (
    <IconButton
      icon={isOn ? Bell : BellOff}
      label="Notifications"
      aria-pressed={isOn}
      onClick={() => (isOn ? choose("off") : turnOn())}
    />
  );
}
