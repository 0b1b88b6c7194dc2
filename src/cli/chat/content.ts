import type { Content, Session } from "../../index.ts";
import { readMentions } from "../../sessions/files/mentions.ts";
import type { ChatContext } from "./commands/context.ts";
import { warningRows } from "./draw/reports.ts";
import { operate } from "./sessions.ts";

/** A message, with the images whose marks it holds and the files that it mentions. */
export async function contentOf(
  { offshoot, composer, print }: ChatContext,
  session: Session,
  text: string,
  signal: AbortSignal,
): Promise<Content> {
  const { found, missing } = composer.images.in(text);
  print(warningRows(missing.map((mark) => `${mark} is from an earlier chat, and is not attached. Paste it again.`)));
  const mentioned = await operate(offshoot, session, (runtime, record) => readMentions(runtime, record, text, signal));
  const files = [...found, ...mentioned].map(({ name, bytes }) => ({ type: "file", name, data: bytes }) as const);
  return [{ type: "text", text }, ...files];
}
