import { checkCalls, checkIds, checkPairs, checkTools, deltasOf, demand, isBlank, sign } from "./checks.ts";
import { signsCalls, skipSignature } from "./google.ts";
import { checkMedia } from "./media.ts";
import { error, failures } from "./openai.ts";
import { fromDataUrl, message, parseOrKeep } from "./view.ts";

const partsOf = (content) => (typeof content === "string" ? [{ text: content }] : (content ?? []));
const textsOf = (content) => partsOf(content).flatMap((part) => part.text ?? []);
const filesOf = (content) => partsOf(content).flatMap((part) => part.image_url?.url ?? part.file?.file_data ?? []);

/** Ollama has a name of its own for the field, and ignores the usual one. */
const reasoningField = (path) => (path.startsWith("/ollama") ? "reasoning" : "reasoning_content");

function messageOf({ role, content, tool_call_id, tool_calls = [], ...fields }, path) {
  const reasoning = fields[reasoningField(path)];
  if (role === "tool") return message("user", { results: [{ id: tool_call_id, text: textsOf(content).join("\n") }] });
  return message(role, {
    texts: textsOf(content),
    reasoning: reasoning ? [reasoning] : [],
    calls: tool_calls.map(({ id, function: call }) => ({ id, name: call.name, args: parseOrKeep(call.arguments) })),
    images: filesOf(content).map(fromDataUrl),
  });
}

/** The rules of chat templates, which go by the model's name. */
function checkRoles(messages, model) {
  const roles = messages.map((each) => each.role);
  demand(roles.lastIndexOf("system") <= 0, "System message must be at the beginning");
  demand(roles.includes("user"), "No user query found in messages");
  demand(roles.at(-1) !== "assistant", "The last message must not be from the assistant");
  for (const [index, role] of roles.entries()) {
    const before = roles[index - 1];
    demand(role !== "tool" || before === "tool" || before === "assistant", "A tool message must follow its call");
    if (/stral/.test(model)) demand(role !== "user" || before !== "tool", "Unexpected role 'user' after role 'tool'");
    if (/gemma/.test(model) && role !== "tool") {
      const isUsersTurn = before === undefined || before === "system" || before === "assistant";
      demand(role === "system" || isUsersTurn === (role === "user"), "Conversation roles must alternate");
    }
  }
}

function checkReasoning(
  { body: { messages, model, reasoning }, path },
  { refuseReasoningContent, mandatoryReasoning },
) {
  const isOff = reasoning?.effort === "none";
  demand(!mandatoryReasoning || !isOff, "Reasoning is mandatory for this endpoint and cannot be disabled.");
  for (const each of messages.filter(({ role }) => role === "assistant")) {
    demand(each.reasoning === undefined || typeof each.reasoning === "string", "reasoning must be a string");
    const hasField = each[reasoningField(path)] !== undefined;
    demand(!refuseReasoningContent || !hasField, "property 'reasoning_content' is unsupported");
    demand(!/deepseek/.test(model) || !each.tool_calls || hasField, "The `reasoning_content` must be passed back");
    const first = each.tool_calls?.[0];
    if (!first || !signsCalls(model)) continue;
    const own = sign(model, first.function.name);
    if (path.startsWith("/openrouter")) {
      const signature = each.reasoning_details?.find((detail) => detail.data)?.data;
      // OpenRouter lets other models' calls pass, and knows Gemini's by their ids.
      demand(signature || !first.id.startsWith("tool_"), "Gemini models require reasoning details to be preserved");
      demand(!signature || signature === own, "Invalid thought signature");
    } else {
      const signature = first.extra_content?.google?.thought_signature;
      demand(signature, "Function call is missing a thought_signature");
      demand([own, skipSignature].includes(signature), "Invalid thought signature");
    }
  }
}

export const chat = {
  path: /^\/(?:chat|ollama|openrouter)\/v1\/chat\/completions$/,
  mostBytes: 50_000_000,
  /** As vLLM and OpenRouter do. */
  countsOutputLimit: true,
  keyOf: (headers) => headers.authorization?.replace("Bearer ", ""),
  callId: (model, serial) => (signsCalls(model) ? `tool_${serial}` : undefined),

  view: (body, _model, path) => ({
    protocol: "chat",
    model: body.model,
    system: body.messages
      .filter(({ role }) => role === "system")
      .flatMap(({ content }) => textsOf(content))
      .join("\n"),
    tools: (body.tools ?? []).map(({ function: { name, description, parameters } }) => ({
      name,
      description,
      schema: parameters,
    })),
    maxOutputTokens: body.max_tokens ?? body.max_completion_tokens,
    messages: body.messages.filter(({ role }) => role !== "system").map((each) => messageOf(each, path)),
  }),

  check(request, options) {
    const { body, model, messages } = request;
    checkRoles(body.messages, model);
    demand(!messages.some((each) => each.texts.some(isBlank)), "Message content must not be blank");
    checkIds(
      request.calls.map((call) => call.id),
      /stral/.test(model) ? /^[A-Za-z0-9]{9}$/ : /^.{1,40}$/s,
    );
    checkCalls(request);
    checkPairs(messages, "No tool message answers the call", "No call precedes the tool message");
    demand(!request.results.some(({ text }) => text.includes('"image-data"')), "A tool message holds base64 as text");
    demand(body.tools?.length !== 0, "[] is too short - 'tools'");
    demand(!/claude/.test(model) || request.calls.length === 0 || body.tools, "tools must be defined with tool calls");
    checkTools(request.tools, { names: /^[\w-]{1,64}$/, plainRoot: true, arrayItems: true });
    checkReasoning(request, options);
    checkMedia(request.images, { count: 100, base64Bytes: 5 * 2 ** 20 });
  },

  refusal: ({ message: text, code }) => error(text, code),

  failures: {
    ...failures,
    too_long: ({ tokens, window, maxOutputTokens = 0 }) => [
      400,
      error(
        window === undefined
          ? "The request is over this model's maximum context length."
          : `This model's maximum context length is ${window} tokens. However, you requested ${tokens + maxOutputTokens} tokens (${tokens} in the messages, ${maxOutputTokens} in the completion).`,
      ),
    ],
  },

  errorEvent: (_status, body) => body,

  stream(reply, { body, model, path }) {
    const chunk = (delta, more = {}) => ({ id: "chatcmpl-1", model, choices: [{ index: 0, delta, ...more }] });
    const isOpenRouter = path.startsWith("/openrouter");
    const content = [chunk({ role: "assistant" })];
    for (const text of deltasOf(reply.reasoning ?? "")) {
      const reasoning_details = [{ type: "reasoning.text", index: 0, text }];
      content.push(chunk(isOpenRouter ? { reasoning: text, reasoning_details } : { [reasoningField(path)]: text }));
    }
    if (reply.noDeltas) content.push(chunk(undefined, { message: { role: "assistant", content: reply.text } }));
    else
      content.push(
        ...deltasOf(reply.text ?? "").map((text) => chunk({ [reply.refuses ? "refusal" : "content"]: text })),
      );

    for (const [index, { id, name, json }] of reply.calls.entries()) {
      const data = index === 0 && signsCalls(model) ? sign(model, name) : undefined;
      if (data && isOpenRouter) content.push(chunk({ reasoning_details: [{ type: "reasoning.encrypted", id, data }] }));
      const extra_content = data && !isOpenRouter ? { google: { thought_signature: data } } : undefined;
      content.push(chunk({ tool_calls: [{ index, id, type: "function", function: { name }, extra_content }] }));
      content.push(...deltasOf(json).map((part) => chunk({ tool_calls: [{ index, function: { arguments: part } }] })));
    }

    const finish = reply.finish === "refusal" ? "content_filter" : reply.finish;
    const end = [chunk({}, { finish_reason: finish ?? (reply.calls.length > 0 ? "tool_calls" : "stop") })];
    if (reply.usage && body.stream_options?.include_usage) {
      const { input, output, cacheRead, cacheWrite, cost } = reply.usage;
      const prompt_tokens_details = { cached_tokens: cacheRead, cache_write_tokens: cacheWrite };
      end.push({
        choices: [],
        usage: { prompt_tokens: input, completion_tokens: output, prompt_tokens_details, cost },
      });
    }
    return { content, end: [...end, "[DONE]"] };
  },
};
