import { isDeepStrictEqual } from "node:util";
import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/client";
import type { Attachment } from "../../core/entries.ts";
import { messageOf } from "../../core/errors.ts";
import { isObject, tryParseJson } from "../../core/text/json.ts";
import { clip, plural, wellFormed } from "../../core/text/text.ts";
import type { ToolContext, ToolOutput } from "../tool.ts";

export const maxResultChars = 50_000;
export const maxResultAttachments = 10;
const maxFileNameChars = 100;

/** A server's result as the model gets it. Whatever cannot be passed on leaves a note in its place. */
export async function outputOf(
  result: CallToolResult,
  context: Pick<ToolContext, "attach" | "secrets">,
): Promise<ToolOutput> {
  const attachments: Attachment[] = [];

  async function attach(name: string, base64: string): Promise<string> {
    if (attachments.length >= maxResultAttachments) {
      return `[${name} was left out: a result holds at most ${maxResultAttachments} attachments.]`;
    }
    try {
      attachments.push(await context.attach(name, Buffer.from(base64, "base64")));
      return `[${name} is attached.]`;
    } catch (error) {
      return `[${name} was left out: ${messageOf(error)}]`;
    }
  }

  async function describe(block: ContentBlock, position: number): Promise<string> {
    switch (block.type) {
      case "text":
        return block.text;
      case "image":
        return attach(`image-${position}`, block.data);
      case "audio":
        return `[Audio (${block.mimeType}) was left out: only images and PDFs can be attached.]`;
      case "resource_link":
        return `[Link: ${block.name}, at ${block.uri}]${block.description ? ` ${block.description}` : ""}`;
      case "resource": {
        const { resource } = block;
        if ("text" in resource) return `[Resource ${resource.uri}]\n${resource.text}`;
        if (/^text\/|[/+](json|xml|yaml)\b/.test(resource.mimeType ?? "")) {
          return `[Resource ${resource.uri}]\n${Buffer.from(resource.blob, "base64")}`;
        }
        const name = resource.uri.split("/").at(-1) || `resource-${position}`;
        return attach(wellFormed(clip(name, maxFileNameChars)), resource.blob);
      }
    }
  }

  const parts: string[] = [];
  for (const [index, block] of result.content.entries()) parts.push(await describe(block, index + 1));
  const { structuredContent: data } = result;
  if (data !== undefined && !parts.some((text) => repeats(text, data))) parts.push(JSON.stringify(data));

  const whole = context.secrets.mask(parts.filter((part) => part.trim()).join("\n\n")) || "(No output.)";
  const cut = `\n\n[Cut short: the result had ${plural(whole.length, "character")}. Ask the tool for less at a time.]`;
  return {
    text: wellFormed(whole.length > maxResultChars ? clip(whole, maxResultChars) + cut : whole),
    ...(result.isError && { isError: true }),
    ...(attachments.length > 0 && { attachments }),
  };
}

/** Whether the text is the structured content again. Python's SDK wraps a value that is no object as `result`. */
function repeats(text: string, data: unknown): boolean {
  const forms = isObject(data) && String(Object.keys(data)) === "result" ? [data, data.result] : [data];
  const parsed = tryParseJson(text);
  return forms.some((form) => form === text || isDeepStrictEqual(form, parsed));
}
