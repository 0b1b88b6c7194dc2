import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { anthropic } from "./anthropic.ts";
import { chat } from "./chat.ts";
import { checkStrings, demand, Refusal } from "./checks.ts";
import { google } from "./google.ts";
import { openai } from "./openai.ts";
import { type Reply, toReply } from "./replies.ts";
import { describe } from "./view.ts";

export interface ProviderOptions {
  /** In tokens. A longer request is refused. */
  window?: number;
  /** As Ollama does: a chat request over the window is answered, and only its low count of input tells. */
  truncate?: boolean;
  /** With `truncate`: whether `/api/ps` shows the window. It does by default. */
  showsWindow?: boolean;
  /** The default is 4. Fewer makes a model whose tokenizer beats any estimate. */
  bytesPerToken?: number;
  /** The model reads no images. */
  textOnly?: boolean;
  /** As Groq and Cerebras do. */
  refuseReasoningContent?: boolean;
  /** As a gateway that lags behind the provider: a request that has one of these fields, by its path, is refused. */
  unknownFields?: string[];
  /** As OpenRouter does for a model that cannot stop thinking. */
  mandatoryReasoning?: boolean;
  /** The key serves several of Anthropic's workspaces, so a request must name this one. */
  workspace?: string;
  /** What `GET /models` answers, by the first step of the path, such as `openai`. Any other has no list. */
  lists?: Record<string, unknown>;
}

export type Request = ReturnType<typeof describe> & {
  path: string;
  headers: Record<string, string>;
  body: ReturnType<typeof JSON.parse>;
  /** How many of Claude's thinking blocks were dropped as bound to another prefix. */
  droppedThinking?: number;
  truncated?: boolean;
};

type Answer = Reply | string | ((request: Request) => Reply | string | Promise<Reply | string>);

const key = "strict-provider-key-0123456789";
const protocols = [anthropic, openai, google, chat];

export async function startProvider(options: ProviderOptions = {}) {
  const queue: Answer[] = [];
  let fallback: Answer | undefined;
  let aside: { matches(request: Request): boolean; answer: Answer } | undefined;
  const requests: Request[] = [];
  const refusals: { status: number; message: string; request?: Request }[] = [];
  const listings: { url: string; headers: Record<string, string> }[] = [];
  const arrivals = new EventEmitter();
  let callCount = 0;

  async function serve(incoming, response) {
    const path = new URL(incoming.url, "http://provider").pathname;
    const bytes = await buffer(incoming);
    if (path.endsWith("/api/ps") && options.truncate && options.showsWindow !== false) {
      const names = new Set(requests.map(({ model }) => (model.includes(":") ? model : `${model}:latest`)));
      return sendJson(response, 200, { models: [...names].map((name) => ({ name, context_length: options.window })) });
    }
    const [, lister] = /^\/(\w+)\/v1(?:beta)?\/models$/.exec(path) ?? [];
    if (lister) return list(lister, incoming, response);
    const protocol = protocols.find((each) => each.path.test(path));
    if (!protocol) return sendJson(response, 404, { error: { message: `No route for ${path}` } });

    let request: Request | undefined;
    const refuse = (status, body) => {
      refusals.push({ status, message: body.error.message, request });
      sendJson(response, status, body);
    };
    try {
      const given = protocol.keyOf(incoming.headers);
      if (given !== key && !path.startsWith("/ollama")) return refuse(...protocol.failures.bad_key({ key: given }));
      demand(bytes.length <= protocol.mostBytes, "Request exceeds the maximum size", 413);
      const body = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
      const view = protocol.view(body, protocol.path.exec(path)[1], path);
      request = { ...describe(view, options.bytesPerToken ?? 4), path, headers: incoming.headers, body };
      checkStrings(body);
      demand(!options.textOnly || request.images.length === 0, "No endpoints found that support image input", 404);
      for (const field of options.unknownFields ?? []) {
        const isAbsent = field.split(".").reduce((value, key) => value?.[key], body) === undefined;
        demand(isAbsent, `${field}: Extra inputs are not permitted`);
      }
      protocol.check(request, options);

      const { window = Infinity } = options;
      if (options.truncate && protocol === chat) request.truncated = request.tokens > window;
      else if (request.tokens + (protocol.countsOutputLimit ? (request.maxOutputTokens ?? 0) : 0) > window) {
        return refuse(...protocol.failures.too_long({ ...request, window }));
      }
      const answer = (aside?.matches(request) ? aside.answer : queue.shift()) ?? fallback;
      demand(answer !== undefined, "The test queued no reply for this request");
      const serial = requests.push(request);
      arrivals.emit("request");
      const reply = toReply(typeof answer === "function" ? await answer(request) : answer);
      await send(response, protocol, complete(reply, request, protocol), { ...request, serial });
    } catch (error) {
      // A request of a shape that no check foresaw, or a reply function that threw, is a refusal too.
      const refusal = error instanceof Refusal ? error : new Refusal(String(error));
      refuse(refusal.status, protocol.refusal(refusal));
    }
  }

  async function list(name, { url, headers }, response) {
    listings.push({ url, headers });
    const protocol = { anthropic, openai, google }[name] ?? chat;
    const given = protocol.keyOf(headers);
    if (given !== key && name !== "ollama") return sendJson(response, ...protocol.failures.bad_key({ key: given }));
    if (name === "anthropic" && !headers["anthropic-version"]) return sendJson(response, 400, "No anthropic-version");
    const body = await options.lists?.[name];
    sendJson(response, body === undefined ? 404 : 200, body ?? { error: { message: "Not found" } });
  }

  /** Fills in what a test left to the provider: ids and usage. */
  function complete(reply: Reply, request: Request, protocol) {
    const calls = (reply.calls ?? []).map(({ id, name, args }) => ({
      id: id ?? protocol.callId?.(request.model, ++callCount) ?? `call${String(++callCount).padStart(5, "0")}`,
      name,
      json: typeof args === "string" ? args : JSON.stringify(args),
    }));
    const said = [reply.reasoning, reply.text, calls.map((call) => call.json)].flat().join("");
    const input = request.truncated ? Math.floor(options.window / 2) : request.tokens;
    const honest = { input, output: Math.ceil(said.length / 4), cacheRead: 0, cacheWrite: 0 };
    return { ...reply, calls, usage: reply.usage === null ? undefined : { ...honest, ...reply.usage } };
  }

  // A client that hangs up while it is still sending is no fault of the test.
  const server = createServer((incoming, response) => serve(incoming, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  return {
    url,
    key,
    /** Points every provider at this server, and makes retries quick. */
    env: {
      ANTHROPIC_API_KEY: key,
      ANTHROPIC_BASE_URL: `${url}/anthropic`,
      OPENAI_API_KEY: key,
      OPENAI_BASE_URL: `${url}/openai/v1`,
      GEMINI_API_KEY: key,
      GEMINI_BASE_URL: `${url}/google/v1beta`,
      CHAT_API_KEY: key,
      CHAT_BASE_URL: `${url}/chat/v1`,
      OPENROUTER_API_KEY: key,
      OPENROUTER_BASE_URL: `${url}/openrouter/v1`,
      OLLAMA_HOST: `${url}/ollama`,
      OFFSHOOT_RETRY_DELAY_MS: "1",
    },
    /** The requests that passed every check, those answered with an injected failure included. */
    requests,
    refusals,
    /** The requests for a list of models. */
    listings,
    /** Queues one answer for each request to come. */
    reply(...answers: Answer[]) {
      queue.push(...answers);
    },
    /** Answers whenever the queue is empty. */
    respond(answer: Answer) {
      fallback = answer;
    },
    /** Answers the requests that match, which then take nothing from the queue. */
    respondTo(matches: (request: Request) => boolean, answer: Answer) {
      aside = { matches, answer };
    },
    /** Waits until `count` requests have been accepted, and gives the last of them. */
    async received(count: number) {
      while (requests.length < count) await once(arrivals, "request");
      return requests[count - 1];
    },
    async [Symbol.asyncDispose]() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

function sendJson(response, status, body, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(typeof body === "string" ? body : JSON.stringify(body));
}

function frame(event) {
  if (typeof event === "string") return `data: ${event}\n\n`;
  return `${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`;
}

async function send(response, protocol, reply, request) {
  const { failure, fault, retryAfter } = reply;
  const worded = (name) => protocol.failures[name]({ ...request, key, retryAfter });
  if (failure) {
    const [status, body] = typeof failure === "string" ? worded(failure) : [failure.status, failure.body];
    const wait = retryAfter === undefined || protocol.noRetryAfter ? {} : { "retry-after": String(retryAfter) };
    return sendJson(response, status, body, { ...wait, ...reply.headers });
  }

  const { content, end } = protocol.stream(reply, request);
  const isEmpty = !reply.text && !reply.reasoning && reply.calls.length === 0;
  response.writeHead(200, { "content-type": "text/event-stream", ...reply.headers });
  if (!fault) return response.end([...content, ...end].map(frame).join(""));
  await new Promise((flushed) => response.write(isEmpty ? ":\n\n" : content.map(frame).join(""), flushed));
  if (fault === "end") return response.end();
  if (fault === "cut") return response.destroy();
  if (fault !== "hang") return response.end(frame(protocol.errorEvent(...worded(fault.error))));
  if (!reply.until) return;
  await Promise.allSettled([reply.until]);
  response.end([...(isEmpty ? content : []), ...end].map(frame).join(""));
}
