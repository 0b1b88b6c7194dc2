import { checkCalls, checkIds, checkPairs, checkTools, deltasOf, demand, isBlank, sign } from "./checks.ts";
import { checkMedia } from "./media.ts";
import { fromDataUrl, message, parseOrKeep } from "./view.ts";

const partsOf = (content) => (typeof content === "string" ? [{ text: content }] : content);
const textsOf = (content) => partsOf(content).flatMap((part) => part.text ?? []);
const filesOf = (content) => partsOf(content).flatMap((part) => part.image_url ?? part.file_data ?? []);
const isSystem = (item) => item.role === "system" || item.role === "developer";

function messageOf(item) {
  switch (item.type) {
    case "reasoning":
      return message("assistant", { reasoning: textsOf(item.summary) });
    case "function_call":
      return message("assistant", {
        calls: [{ id: item.call_id, name: item.name, args: parseOrKeep(item.arguments) }],
      });
    case "function_call_output":
      return message("user", {
        results: [{ id: item.call_id, text: textsOf(item.output).join("\n") }],
        images: filesOf(item.output).map(fromDataUrl),
      });
    default:
      demand(item.type !== "item_reference", `Item with id '${item.id}' not found`, 404);
      return message(item.role, { texts: textsOf(item.content), images: filesOf(item.content).map(fromDataUrl) });
  }
}

export const error = (text, code?, type = "invalid_request_error") => ({ error: { message: text, type, code } });

/** Chat servers copy these. */
export const failures = {
  bad_key: ({ key }) => [401, error(`Incorrect API key provided: ${key}.`, "invalid_api_key")],
  quota: () => [429, error("You exceeded your current quota.", "insufficient_quota", "insufficient_quota")],
  rate_limit: () => [429, error("Rate limit reached.", "rate_limit_exceeded", "tokens")],
  overloaded: () => [503, error("The server is overloaded.", "server_is_overloaded", "server_error")],
  server: () => [500, error("The server had an error.", "server_error", "server_error")],
  unknown_model: ({ model }) => [404, error(`The model \`${model}\` does not exist.`, "model_not_found")],
  too_long: () => [400, error("Your input exceeds the context window of this model.", "context_length_exceeded")],
};

export const openai = {
  path: /^\/openai\/v1\/responses$/,
  mostBytes: 512_000_000,
  keyOf: (headers) => headers.authorization?.replace("Bearer ", ""),

  view: (body) => ({
    protocol: "openai",
    model: body.model,
    system: body.input
      .filter(isSystem)
      .flatMap((item) => textsOf(item.content))
      .join("\n"),
    tools: (body.tools ?? []).map(({ name, description, parameters }) => ({ name, description, schema: parameters })),
    maxOutputTokens: body.max_output_tokens,
    messages: body.input.filter((item) => !isSystem(item)).map(messageOf),
  }),

  check(request) {
    const { body, messages } = request;
    demand(messages.length > 0, "Missing required parameter: 'input'");
    demand(!messages.some((each) => each.texts.some(isBlank)), "Message content must not be blank");
    demand(!(body.max_output_tokens < 16), "Invalid 'max_output_tokens': expected a value >= 16");
    demand(!(body.max_output_tokens > 128_000), "Invalid 'max_output_tokens': expected at most 128000");
    demand(!(body.prompt_cache_key?.length > 64), "Invalid 'prompt_cache_key': string too long");
    checkIds(
      request.calls.map((call) => call.id),
      /^.{1,64}$/s,
    );
    checkCalls(request);
    checkPairs(messages, "No tool output found for function call", "No tool call found for function call output");
    checkTools(request.tools, { names: /^[\w-]{1,64}$/, plainRoot: true, arrayItems: true });
    checkMedia(request.images, { count: 500 });
    for (const [index, item] of body.input.entries()) {
      if (item.type !== "reasoning") continue;
      const isOwn = item.encrypted_content === sign(body.model, item.id);
      demand(isOwn, "The encrypted content could not be verified.", 400, "invalid_encrypted_content");
      const next = body.input.slice(index).find((each) => each.type !== "reasoning");
      const isFollowed = next?.type === "function_call" || next?.role === "assistant";
      demand(isFollowed, `Item '${item.id}' of type 'reasoning' was provided without its required following item.`);
    }
    demand(messages.at(-1).role === "user", "The input must not end with an assistant message");
  },

  refusal: ({ message: text, code }) => error(text, code),
  failures,
  errorEvent: (_status, body) => ({ type: "error", sequence_number: 1, error: { param: null, ...body.error } }),

  stream(reply, { body, model, serial }) {
    const content = [{ type: "response.created", response: { id: `resp_${serial}`, created_at: 1, model } }];
    const output = [];
    const item = (begun, events, done) => {
      const place = { output_index: output.length, item_id: begun.id };
      output.push({ ...begun, ...done });
      content.push({ type: "response.output_item.added", ...place, item: begun });
      content.push(...events.map((event) => ({ ...event, ...place })));
      content.push({ type: "response.output_item.done", ...place, item: output.at(-1) });
    };

    if (reply.reasoning !== undefined) {
      const id = `rs_${serial}`;
      const events = [
        { type: "response.reasoning_summary_part.added" },
        ...deltasOf(reply.reasoning).map((delta) => ({ type: "response.reasoning_summary_text.delta", delta })),
        { type: "response.reasoning_summary_part.done" },
      ].map((event) => ({ ...event, summary_index: 0 }));
      const isAsked = body.include?.includes("reasoning.encrypted_content");
      item({ type: "reasoning", id }, events, { encrypted_content: isAsked ? sign(model, id) : null });
    }
    if (reply.text !== undefined) {
      const deltas = reply.noDeltas ? [] : deltasOf(reply.text);
      const text = [reply.text].flat().join("");
      const type = reply.refuses ? "refusal" : "output_text";
      item(
        { type: "message", id: `msg_${serial}`, role: "assistant" },
        deltas.map((delta) => ({ type: `response.${type}.delta`, content_index: 0, delta })),
        { content: [reply.refuses ? { type, refusal: text } : { type, text, annotations: [] }] },
      );
    }
    for (const { id, name, json } of reply.calls) {
      item(
        { type: "function_call", id: `fc_${serial}_${output.length}`, call_id: id, name, arguments: "" },
        deltasOf(json).map((delta) => ({ type: "response.function_call_arguments.delta", delta })),
        { arguments: json, status: reply.finish === "length" ? "incomplete" : "completed" },
      );
    }
    if (reply.failed) {
      const { unnumbered, ...error } = reply.failed;
      // The event repeats the request's settings.
      const response = { ...body, input: undefined, status: "failed", error };
      return { content, end: [{ type: "response.failed", sequence_number: unnumbered ? undefined : 9, response }] };
    }
    const reason = { length: "max_output_tokens", refusal: "content_filter" }[reply.finish] ?? reply.finish;
    const usage = reply.usage && {
      input_tokens: reply.usage.input,
      input_tokens_details: { cached_tokens: reply.usage.cacheRead },
      output_tokens: reply.usage.output,
    };
    const response = { output, usage, incomplete_details: reason && { reason } };
    return { content, end: [{ type: reason ? "response.incomplete" : "response.completed", response }] };
  },
};
