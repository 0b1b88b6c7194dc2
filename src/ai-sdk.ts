// The `offshoot/ai-sdk` entry point: the server's side of the AI SDK's `useChat`. Only types are taken from `ai`.
// All that is exported here is public, and is kept.
import type { PromptOptions } from "./library/options.ts";
import type { Session } from "./library/session.ts";

export { toUIMessages } from "./library/ai-sdk/transcript.ts";
export type { ChatMessage, ChatMetadata } from "./library/ai-sdk/types.ts";

// Loaded at first use, since it takes Zod, whose import sets globals.
const handlers = () => import("./library/ai-sdk/handlers.ts");

/**
 * Answers a POST of `useChat`: a new message, an edit, a regeneration, an approval or a tool's output. `request` may also
 * be its parsed body. The run continues if the client goes away.
 */
export async function handleChat(
  session: Session,
  request: Request | object,
  options: PromptOptions = {},
): Promise<Response> {
  return (await handlers()).handleChat(session, request, options);
}

/**
 * Answers the GET with which `useChat` reconnects: the run under way, from its start, or 204. With `replyId`, the id of a
 * reply that the client has only a part of, it gives that reply, even if its run has ended.
 */
export async function resumeChat(session: Session, options: { readonly replyId?: string } = {}): Promise<Response> {
  return (await handlers()).resumeChat(session, options.replyId);
}
