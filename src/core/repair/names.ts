import { createHash } from "node:crypto";

const digest = (text: string, length: number): string =>
  createHash("sha256").update(text).digest("hex").slice(0, length);

/** `name`, if every provider accepts it for a tool. Otherwise one like it that they do, and that is as distinct. */
export function legalToolName(name: string): string {
  if (/^[A-Za-z_][\w-]{0,63}$/.test(name)) return name;
  const stem = name.replace(/[^\w-]/g, "_").replace(/^(?![A-Za-z_])/, "_");
  return `${stem.slice(0, 55)}_${digest(name, 8)}`;
}

/**
 * The id to send for a call, which is added to `taken`. The model's own id is kept wherever it can be, because
 * signatures cover it. A new one depends only on the calls before it, so it never changes as the history grows.
 */
export function claimCallId(stored: string, place: string, legal: RegExp, taken: Set<string>): string {
  let id = stored;
  for (let attempt = 0; taken.has(id) || (attempt === 0 && !legal.test(id)); attempt++) {
    id = digest(`${place}.${attempt}`, 9);
  }
  taken.add(id);
  return id;
}
