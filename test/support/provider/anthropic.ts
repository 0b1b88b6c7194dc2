import { checkCalls, checkIds, checkPairs, checkTools, deltasOf, demand, isBlank, sign } from "./checks.ts";
import { checkMedia } from "./media.ts";
import { message } from "./view.ts";

const blocksOf = (content) => (typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []));
const ofType = (blocks, ...types) => blocks.filter((block) => types.includes(block.type));
const textsOf = (content) => ofType(blocksOf(content), "text").map((block) => block.text);
const isThinking = (block) => block?.type === "thinking" || block?.type === "redacted_thinking";
const binds = (model) => /claude-(?:(?:opus|sonnet|haiku)-5-5|fable-5-[1-9])/.test(model);

/** For each message, and for the reply to come, a hash of all that precedes it but the cache markers. */
function prefixesOf({ system, tools, messages }) {
  const plain = (value) => JSON.stringify(value, (key, each) => (key === "cache_control" ? undefined : each));
  const prefixes = [sign(plain([system, tools]))];
  for (const each of messages) prefixes.push(sign(prefixes.at(-1), plain(each)));
  return prefixes;
}

/** Returns how many blocks were dropped as stale. */
function checkThinking({ body, headers }) {
  const prefixes = prefixesOf(body);
  const dropsStale = body.thinking?.block_binding?.prefix_mismatch_behavior === "drop_block";
  if (dropsStale) {
    demand(body.thinking.type !== "disabled", "block_binding cannot be used with thinking disabled");
    demand(/binding/.test(headers["anthropic-beta"] ?? ""), "thinking.block_binding: Extra inputs are not permitted");
  }
  let dropped = 0;
  for (const [index, { content }] of body.messages.entries()) {
    for (const block of blocksOf(content).filter(isThinking)) {
      const [own, prefix] = (block.signature ?? block.data ?? "").split(".");
      demand(own === sign(body.model, block.thinking), "Invalid `signature` in `thinking` block");
      if (!binds(body.model) || prefix === prefixes[index]) continue;
      demand(dropsStale, "The `thinking` block is bound to a different conversation");
      dropped++;
    }
  }
  return dropped;
}

function checkSettings({ model, thinking, max_tokens, temperature, messages }) {
  const most = /-4-5/.test(model) ? 64_000 : 128_000;
  demand(max_tokens >= 1, "max_tokens: Field required");
  demand(max_tokens <= most, `max_tokens: ${max_tokens} > ${most}, which is the maximum allowed`);
  if (binds(model)) {
    demand(temperature === undefined, "`temperature` is not supported for this model");
    demand(thinking?.type !== "enabled", "thinking.type.enabled is not supported for this model");
    demand(thinking?.type !== "disabled" || /haiku/.test(model), "thinking.type.disabled is not supported");
  }
  if (thinking?.type !== "enabled") return;
  demand(thinking.budget_tokens >= 1_024 && thinking.budget_tokens < max_tokens, "budget_tokens is out of range");
  const asked = messages.findLastIndex(
    ({ role, content }) => role === "user" && ofType(blocksOf(content), "tool_result").length === 0,
  );
  const first = messages[asked + 1];
  demand(!first || isThinking(first.content[0]), "Expected `thinking` or `redacted_thinking` to begin the turn");
}

function checkBlocks({ role, content }) {
  const blocks = blocksOf(content);
  demand(blocks.length > 0, "all messages must have non-empty content");
  demand(!textsOf(content).some(isBlank), "text content blocks must contain non-whitespace text");
  demand(role === "user" || !isThinking(blocks.at(-1)), "The final block in an assistant message cannot be `thinking`");
  demand(!blocks.some((block) => isThinking(block) && block.cache_control), "thinking blocks cannot be cached");
  const results = ofType(blocks, "tool_result");
  demand(
    results.every((result, index) => blocks[index] === result),
    "`tool_result` blocks must come first",
  );
  for (const result of results.filter((each) => each.is_error)) {
    demand(result.content?.length > 0, "content cannot be empty if `is_error` is true");
    demand(textsOf(result.content).length === blocksOf(result.content).length, "an error result must be all text");
  }
}

const errorTypes = { 401: "authentication_error", 404: "not_found_error", 413: "request_too_large" };
const error = (type, text, more = {}) => ({ type: "error", error: { type, message: text, ...more } });

export const anthropic = {
  path: /^\/anthropic\/v1\/messages$/,
  mostBytes: 32_000_000,
  keyOf: (headers) => headers["x-api-key"] ?? headers.authorization?.replace("Bearer ", ""),

  view: (body) => ({
    protocol: "anthropic",
    model: body.model,
    system: textsOf(body.system).join("\n"),
    tools: (body.tools ?? []).map(({ name, description, input_schema }) => ({
      name,
      description,
      schema: input_schema,
    })),
    maxOutputTokens: body.max_tokens,
    messages: body.messages.map(({ role, content }) => {
      const blocks = blocksOf(content);
      const results = ofType(blocks, "tool_result");
      const media = ofType([...results.flatMap((each) => blocksOf(each.content)), ...blocks], "image", "document");
      return message(role, {
        texts: textsOf(content),
        reasoning: ofType(blocks, "thinking").map((block) => block.thinking),
        calls: ofType(blocks, "tool_use").map(({ id, name, input }) => ({ id, name, args: input })),
        results: results.map((each) => ({
          id: each.tool_use_id,
          text: textsOf(each.content).join("\n"),
          isError: each.is_error === true,
        })),
        images: media.map(({ source }) => ({ mediaType: source.media_type, data: source.data })),
      });
    }),
  }),

  check(request, { workspace }) {
    const { body, headers, messages, images } = request;
    demand(
      !workspace || headers["anthropic-workspace-id"] === workspace,
      "This API key is not scoped to a workspace, so this request must include the anthropic-workspace-id header.",
    );
    demand(
      body.messages.every(({ role }) => role === "user" || role === "assistant"),
      "Unexpected role",
    );
    demand(messages[0]?.role === "user", "the first message must use the user role");
    demand(messages.at(-1).role === "user", "This model does not support assistant message prefill");
    demand(!textsOf(body.system).some(isBlank), "system: text content blocks must contain non-whitespace text");
    body.messages.forEach(checkBlocks);
    checkIds(
      request.calls.map((call) => call.id),
      /^[\w-]{1,64}$/,
    );
    checkCalls(request);
    checkPairs(messages, "`tool_use` without a `tool_result` immediately after:", "unexpected `tool_use_id`:");
    demand(request.calls.length === 0 || request.tools.length > 0, "tools must be defined with `tool_use` blocks");
    checkTools(request.tools, { names: /^[\w-]{1,64}$/, plainRoot: true, keys: /^[\w.-]{1,64}$/ });
    const breakpoints = JSON.stringify(body).match(/[{,]"cache_control":\{/g)?.length ?? 0;
    demand(breakpoints <= 4, "A maximum of 4 blocks with cache_control may be provided");
    checkSettings(body);
    const count = binds(body.model) ? 600 : 100;
    checkMedia(images, { base64Bytes: 5 * 2 ** 20, count, pixels: images.length > 20 ? 2_000 : 8_000 });
    request.droppedThinking = checkThinking(request);
  },

  refusal: ({ status, message: text }) => error(errorTypes[status] ?? "invalid_request_error", text),

  failures: {
    bad_key: () => [401, error("authentication_error", "invalid x-api-key")],
    quota: () => [
      429,
      error("rate_limit_error", "You have reached your limit.", {
        details: { error_code: "enforced_spend_limit_reached" },
      }),
    ],
    rate_limit: () => [429, error("rate_limit_error", "This request would exceed your rate limit.")],
    overloaded: () => [529, error("overloaded_error", "Overloaded")],
    server: () => [500, error("api_error", "Internal server error")],
    unknown_model: ({ model }) => [404, error("not_found_error", `model: ${model}`)],
    too_long: ({ tokens, window }) => [
      400,
      error("invalid_request_error", `prompt is too long${window ? `: ${tokens} tokens > ${window} maximum` : ""}`),
    ],
  },

  errorEvent: (_status, body) => body,

  stream(reply, { body, model }) {
    const { input, output, cacheRead, cacheWrite } = reply.usage ?? {};
    const usage = {
      input_tokens: reply.usage ? input - cacheRead - cacheWrite : 0,
      cache_read_input_tokens: cacheRead,
      cache_creation_input_tokens: cacheWrite,
    };
    const content = [{ type: "message_start", message: { id: "msg_1", role: "assistant", model, usage } }];
    let index = 0;
    const block = (content_block, deltas = []) => {
      content.push({ type: "content_block_start", index, content_block });
      content.push(...deltas.map((delta) => ({ type: "content_block_delta", index, delta })));
      content.push({ type: "content_block_stop", index: index++ });
    };
    const signature = (text?) => `${sign(model, text)}.${prefixesOf(body).at(-1)}`;

    if (reply.redacted) block({ type: "redacted_thinking", data: signature() });
    if (reply.reasoning !== undefined) {
      block({ type: "thinking", thinking: "" }, [
        ...deltasOf(reply.reasoning).map((thinking) => ({ type: "thinking_delta", thinking })),
        { type: "signature_delta", signature: signature(reply.reasoning) },
      ]);
    }
    if (reply.text !== undefined) {
      const deltas = deltasOf(reply.text).map((text) => ({ type: "text_delta", text }));
      block({ type: "text", text: reply.noDeltas ? reply.text : "" }, reply.noDeltas ? [] : deltas);
    }
    for (const { id, name, json } of reply.calls) {
      const deltas = deltasOf(json).map((partial_json) => ({ type: "input_json_delta", partial_json }));
      block({ type: "tool_use", id, name, input: {} }, deltas);
    }
    const reasons = { length: "max_tokens", refusal: "refusal", window: "model_context_window_exceeded" };
    const stop_reason = reasons[reply.finish] ?? reply.finish ?? (reply.calls.length > 0 ? "tool_use" : "end_turn");
    const stop_details = reply.explanation && { type: "refusal", category: "cyber", explanation: reply.explanation };
    const end = [
      { type: "message_delta", delta: { stop_reason, stop_details }, usage: { output_tokens: output ?? 0 } },
      { type: "message_stop" },
    ];
    return { content, end };
  },
};
