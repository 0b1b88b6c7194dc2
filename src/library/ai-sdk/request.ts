// What a request of `useChat` asks for. Of the client's history, only the message in question is read.
import { z } from "zod";
import { orUndefined } from "../../core/errors.ts";
import { clip, formatBytes } from "../../core/text/text.ts";
import { maxPromptBytes } from "../../runs/input/message.ts";
import { RequestError } from "./failures.ts";
import type { Part } from "./types.ts";

/** By default a client sends all its messages, with their files. */
const maxBodyBytes = 128 * 1024 * 1024;

const Id = z.string().min(1).max(256);
const Message = z.object({ id: Id, role: z.enum(["user", "assistant"]), parts: z.array(z.unknown()) });
const Body = z.object({
  trigger: z.enum(["submit-message", "regenerate-message"]).default("submit-message"),
  messageId: Id.nullish(),
  messages: z.array(z.looseObject({})).min(1).optional(),
  // The AI SDK's guide to storing messages has the client send this in the place of `messages`.
  message: z.unknown().optional(),
});

const File = z.object({ type: z.literal("file"), url: z.string(), filename: z.string().max(1024).optional() });
const UserParts = z.array(
  z.discriminatedUnion("type", [z.object({ type: z.literal("text"), text: z.string() }), File]),
);

const Approval = z.looseObject({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() });
const AssistantParts = z.array(
  z
    .looseObject({
      type: z.string(),
      text: z.string().optional(),
      errorText: z.string().optional(),
      approval: Approval.optional(),
    })
    .refine(({ state, approval }) => state !== "approval-responded" || approval?.approved !== undefined, {
      error: "An approval's response needs an id, and approved",
    }),
);

export interface PromptRequest {
  readonly kind: "new" | "edit" | "regenerate";
  readonly messageId: string;
  readonly text: string;
  readonly files: readonly z.output<typeof File>[];
  /** The message that a regeneration names, if any: this one, or its reply. */
  readonly namedId?: string;
  /** The client's prompt before this one: null if it has none, and undefined if it sent no history. */
  readonly previousId?: unknown;
}

/** An assistant message, in which the client may have answered a question. */
export interface AnswerRequest {
  readonly kind: "answer";
  readonly messageId: string;
  readonly parts: readonly Part[];
}

export async function readRequest(request: Request | object): Promise<PromptRequest | AnswerRequest> {
  const { trigger, messageId, messages, message } = parse(Body, isRequest(request) ? await jsonOf(request) : request);
  const isRegeneration = trigger === "regenerate-message";
  const named = messageId && !isRegeneration ? messages?.findLast(({ id }) => id === messageId) : undefined;
  const { id, role, parts } = parse(Message, named ?? messages?.at(-1) ?? message, "the message");
  if (messageId && messageId !== id && !isRegeneration) throw malformed("messageId names none of its messages");
  if (role === "assistant") {
    if (isRegeneration) throw malformed("a regeneration must end with a user's message");
    return { kind: "answer", messageId: id, parts: parse(AssistantParts, parts, "parts") as Part[] };
  }

  const content = parse(UserParts, parts, "parts");
  const text = content.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n");
  const files = content.filter((part) => part.type === "file");
  if (!text.trim() && files.length === 0) throw new RequestError("bad_input", "The message is empty.", "Write one.");
  if (Buffer.byteLength(text) > maxPromptBytes) throw tooLarge("The message", maxPromptBytes, "Send a part of it.");
  const previous = messages?.findLast((each) => each.role === "user" && each.id !== id);
  return {
    kind: isRegeneration ? "regenerate" : messageId ? "edit" : "new",
    ...{ messageId: id, text, files },
    namedId: messageId ?? undefined,
    previousId: messages && (previous?.id ?? null),
  };
}

/** Not `instanceof`, since frameworks bring a `Request` class of their own. */
const isRequest = (given: unknown): given is Request => typeof Object(given).arrayBuffer === "function";

async function jsonOf(request: Request): Promise<unknown> {
  if (request.bodyUsed) throw malformed("its body has been read already", "Pass handleChat the parsed body.");
  const pieces: Uint8Array[] = [];
  let bytes = 0;
  for await (const piece of request.body ?? []) {
    bytes += piece.length;
    if (bytes > maxBodyBytes) throw tooLarge("The request", maxBodyBytes, "Send only the last message.");
    pieces.push(piece);
  }
  const json: unknown = orUndefined(() => JSON.parse(Buffer.concat(pieces).toString()));
  if (json === undefined) throw malformed("its body is not JSON");
  return json;
}

function parse<Value>(schema: z.ZodType<Value>, given: unknown, what = "body"): Value {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  const [issue] = error.issues;
  throw malformed(clip(`${[what, ...(issue?.path ?? [])].join(".")}: ${issue?.message}`, 300));
}

const malformed = (reason: string, hint = "POST what useChat does: { messages, trigger }, with text and file parts.") =>
  new RequestError("bad_input", `That is not a chat request: ${reason}.`, hint);

const tooLarge = (what: string, limit: number, hint: string) =>
  new RequestError("bad_input", `${what} is over ${formatBytes(limit)}.`, hint);
