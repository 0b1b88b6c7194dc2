// The AI SDK's own client, as `useChat` runs it, with handleChat and resumeChat at the other end of its fetch.
import { Chat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  lastAssistantMessageIsCompleteWithToolCalls,
  validateUIMessages,
} from "ai";
import { expect, vi } from "vitest";
import { handleChat, resumeChat, toUIMessages } from "../../src/ai-sdk.ts";

export const post = (body) =>
  new Request("http://app.test/api/chat", {
    method: "POST",
    body: typeof body === "string" ? body : JSON.stringify(body),
  });

export const historyOf = async (session) => toUIMessages(await session.entries({ dataUrls: true }));

/** `bodies` is what it has posted, and `received` all the text of the responses. */
export function chatWith(session, { options, ...init } = {}) {
  const traffic = { bodies: [], received: "" };
  async function fetch(url, request) {
    if (request.body) traffic.bodies.push(request.body);
    const response = await (request.body
      ? handleChat(session, new Request(url, request), options)
      : resumeChat(session));
    const record = new TransformStream({
      transform(bytes, controller) {
        traffic.received += Buffer.from(bytes);
        controller.enqueue(bytes);
      },
    });
    return new Response(response.body?.pipeThrough(record), response);
  }
  const chat = new Chat({
    transport: new DefaultChatTransport({ api: "http://app.test/api/chat", fetch }),
    sendAutomaticallyWhen: (state) =>
      lastAssistantMessageIsCompleteWithApprovalResponses(state) || lastAssistantMessageIsCompleteWithToolCalls(state),
    ...init,
  });
  return Object.assign(chat, { traffic });
}

/** A page that is loaded anew. */
export const reload = async (session, init) => chatWith(session, { messages: await historyOf(session), ...init });

export async function expectHistory(chat, session) {
  const history = await historyOf(session);
  expect(chat.messages).toEqual(history);
  await validateUIMessages({ messages: history });
}

export const textOf = ({ parts }) => parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("|");
export const textsOf = (chat) => chat.messages.map(textOf);
export const callsOf = ({ parts }) => parts.filter(({ type }) => type.startsWith("tool-"));
export const statesOf = (message) => callsOf(message).map(({ type, state }) => `${type.slice(5)} ${state}`);

export const until = (check) => vi.waitFor(check, { interval: 5, timeout: 20_000 });

/** Does what makes the client send a request by itself, and waits for the end of the response. */
export async function automatically(chat, act) {
  const count = chat.traffic.bodies.length;
  await act();
  await until(() => expect([chat.traffic.bodies.length, chat.status]).toEqual([count + 1, "ready"]));
}

export function respond(chat, approved, reason) {
  const { id } = callsOf(chat.lastMessage).find(({ state }) => state === "approval-requested").approval;
  return automatically(chat, () => chat.addToolApprovalResponse({ id, approved, reason }));
}
