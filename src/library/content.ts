import { demand } from "./check-definitions.ts";
import type { Content } from "./define.ts";

/** Content as an entry holds it: one text, and files. */
export function splitContent(content: Content): { text: string; files: { name: string; bytes: Uint8Array }[] } {
  if (typeof content === "string") return { text: content, files: [] };
  const hint = 'Pass a string, or an array of { type: "text", text } and { type: "image" or "file", data }.';
  demand(Array.isArray(content), "That is not content.", hint);
  const texts: string[] = [];
  const files: { name: string; bytes: Uint8Array }[] = [];
  for (const part of content as Exclude<Content, string>) {
    if (part?.type === "text" && typeof part.text === "string") {
      texts.push(part.text);
      continue;
    }
    const data = part?.type === "image" || part?.type === "file" ? part.data : undefined;
    demand(
      part?.type !== "text" && (typeof data === "string" || data instanceof Uint8Array),
      `A part of type '${part?.type}' cannot be used.`,
      hint,
    );
    const bytes = typeof data === "string" ? Buffer.from(data.replace(/^data:[^,]*,/, ""), "base64") : data;
    files.push({ name: part.name ?? `${part.type}-${files.length + 1}`, bytes });
  }
  return { text: texts.join("\n\n"), files };
}
