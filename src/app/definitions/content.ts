import { inspect } from "node:util";
import { ensure } from "./check.ts";
import type { Content, ContentPart } from "./types.ts";

function isPart(part: ContentPart | undefined): boolean {
  if (part?.type === "text") return typeof part.text === "string";
  if (part?.type !== "image" && part?.type !== "file") return false;
  return typeof part.data === "string" || part.data instanceof Uint8Array;
}

export const isContent = (value: unknown): value is Content =>
  typeof value === "string" || (Array.isArray(value) && value.length > 0 && value.every(isPart));

/** Content as an entry holds it: one text, and files. */
export function splitContent(content: Content): { text: string; files: { name: string; bytes: Uint8Array }[] } {
  const hint = 'Pass a string, or an array of { type: "text", text } and { type: "image" or "file", data }.';
  ensure(isContent(content), "That is neither text nor content parts.", hint);
  if (typeof content === "string") return { text: content, files: [] };
  const texts: string[] = [];
  const files: { name: string; bytes: Uint8Array }[] = [];
  for (const part of content) {
    if (part.type === "text") {
      texts.push(part.text);
      continue;
    }
    const { data, name = `${part.type}-${files.length + 1}` } = part;
    // Read as base64, an address would turn into a few bytes of noise.
    ensure(
      typeof data !== "string" || !/^(https?|file):/.test(data),
      `The data of '${name}' is an address.`,
      "Fetch it, and pass its bytes.",
    );
    const bytes = typeof data === "string" ? Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64") : data;
    files.push({ name, bytes });
  }
  return { text: texts.join("\n\n"), files };
}

/** What a tool returned, as JSON if that can hold it. An error here would have the model repeat a call that has had its effect. */
export function resultText(value: unknown): string {
  try {
    return JSON.stringify(value) ?? "";
  } catch {
    return inspect(value, { depth: 6 }); // A BigInt, as from a database, or a cycle.
  }
}
