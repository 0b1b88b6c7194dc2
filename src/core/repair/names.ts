import { hash } from "node:crypto";

export const digest = (text: string, length: number): string => hash("sha256", text).slice(0, length);

/** Returns `name` if every provider accepts it for a tool, and otherwise a similar legal name that is still unique. */
export function legalToolName(name: string): string {
  if (/^[A-Za-z_][\w-]{0,63}$/.test(name)) return name;
  const stem = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  return `${stem.slice(0, 55)}_${digest(name, 8)}`;
}
