import { useSyncExternalStore } from "react";
import { createSignal } from "./signal.ts";

export const plural = (count: number, noun: string) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

export const formatCost = (dollars: number) => (dollars > 0 && dollars < 0.005 ? "<$0.01" : `$${dollars.toFixed(2)}`);

/** A model's id without its provider. A script's would be a long path. */
export const modelName = (id: string) => (id.startsWith("script/") ? "scripted model" : id.slice(id.indexOf("/") + 1));

const clock = createSignal(Date.now());
setInterval(() => clock.set(Date.now()), 30_000);

/** How long ago `at`, in Unix seconds, was. It keeps itself current. */
export function Ago({ at, className }: { at: number; className?: string }) {
  const date = new Date(at * 1000);
  const text = useSyncExternalStore(clock.subscribe, () => ago(date, clock.get()));
  return (
    <time dateTime={date.toISOString()} title={date.toLocaleString()} className={className}>
      {text}
    </time>
  );
}

function ago(date: Date, now: number): string {
  const minutes = Math.floor((now - date.getTime()) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)}h ago`;
  if (minutes < 30 * 24 * 60) return `${Math.floor(minutes / (24 * 60))}d ago`;
  return date.toLocaleDateString(undefined, { dateStyle: "medium" });
}
