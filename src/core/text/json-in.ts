import { messageOf } from "../errors.ts";
import type { Checked } from "../schema.ts";

/** The JSON in a reply. Models like to put it in a code fence, or after a sentence. */
export function jsonIn(reply: string): Checked<unknown> {
  const fenced = [...reply.matchAll(/```(?:json)?\s*\n(.*?)```/gs)].at(-1)?.[1];
  const bracketed = reply.slice(reply.search(/[[{]/), Math.max(reply.lastIndexOf("}"), reply.lastIndexOf("]")) + 1);
  let firstError: unknown;
  for (const candidate of [reply, fenced ?? "", bracketed]) {
    try {
      return { value: JSON.parse(candidate) };
    } catch (error) {
      firstError ??= error;
    }
  }
  return { problems: `- It is not JSON: ${messageOf(firstError)}` };
}
