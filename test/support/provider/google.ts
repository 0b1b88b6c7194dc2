import { checkCalls, checkIds, checkTools, deltasOf, demand, isBlank, sign } from "./checks.ts";
import { allTypes, checkMedia } from "./media.ts";
import { message, parseOrKeep } from "./view.ts";

export const skipSignature = "skip_thought_signature_validator";
export const signsCalls = (model) => /gemini-(?![12])/.test(model);

const pick = (parts, field) => parts.flatMap((part) => part[field] ?? []);
const signatureOf = (model, { functionCall: call, text }) => sign(model, call ? [call.name, call.args] : text);

function checkTurns(contents, model) {
  demand(contents[0]?.role === "user", "The first turn must be a user turn");
  demand(contents.at(-1).role === "user", "Requests ending with a model turn are not supported");
  for (const [index, { role, parts }] of contents.entries()) {
    demand(parts.length > 0, "contents.parts must not be empty");
    demand(!parts.some((part) => part.text !== undefined && !part.thought && isBlank(part.text)), "empty text part");
    const before = contents[index - 1];
    const asked = pick(before?.parts ?? [], "functionCall");
    const results = pick(parts, "functionResponse");
    demand(results.length === asked.length, "The number of function response parts must equal that of the calls");
    demand(results.length === 0 || results.length === parts.length, "A function response turn can hold nothing else");
    for (const [place, result] of results.entries()) {
      demand(result.name === asked[place].name, "The function response does not match its call");
      demand(!signsCalls(model) || result.id === asked[place].id, "The function response must have its call's id");
      demand(signsCalls(model) || !result.parts, "Multimodal function responses are not supported for this model");
    }
    const isCall = pick(parts, "functionCall").length > 0;
    demand(!isCall || before?.role === "user", "A function call turn must come after a user or response turn");
    demand(!/gemma/.test(model) || before?.role !== role, "Conversation roles must alternate");
  }
}

function checkSignatures(contents, model) {
  const asked = contents.findLastIndex(({ role, parts }) => role === "user" && !parts[0].functionResponse);
  for (const [index, { parts }] of contents.entries()) {
    for (const part of parts.filter((each) => each.thoughtSignature)) {
      demand([skipSignature, signatureOf(model, part)].includes(part.thoughtSignature), "Invalid thought signature");
    }
    const first = parts.find((part) => part.functionCall);
    if (first && index > asked && signsCalls(model)) {
      demand(first.thoughtSignature, "Function call is missing a thought_signature");
    }
  }
}

const error = (code, status, text, ...details) => [code, { error: { code, status, message: text, details } }];
const quota = (quotaId, ...more) =>
  error(
    429,
    "RESOURCE_EXHAUSTED",
    "You exceeded your current quota, please check your plan and billing details.",
    { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId }] },
    ...more,
  );

export const google = {
  path: /^\/google\/v1beta\/models\/(.+):streamGenerateContent$/,
  mostBytes: 20_000_000,
  /** It puts the wait in the body. */
  noRetryAfter: true,
  keyOf: (headers) => headers["x-goog-api-key"],

  view: (body, model) => ({
    protocol: "google",
    model,
    system: pick(body.systemInstruction?.parts ?? [], "text").join("\n"),
    tools: pick(body.tools ?? [], "functionDeclarations").map((each) => ({
      name: each.name,
      description: each.description,
      schema: each.parameters ?? each.parametersJsonSchema,
    })),
    maxOutputTokens: body.generationConfig?.maxOutputTokens,
    messages: body.contents.map(({ role, parts }) => {
      const results = pick(parts, "functionResponse");
      const media = pick([...pick(results, "parts"), ...parts], "inlineData");
      return message(role === "model" ? "assistant" : "user", {
        texts: parts.flatMap((part) => (part.thought ? [] : (part.text ?? []))),
        reasoning: parts.flatMap((part) => (part.thought ? part.text : [])),
        calls: pick(parts, "functionCall"),
        results: results.map(({ id, response }) => ({ id, text: response.content })),
        images: media.map(({ mimeType, data }) => ({ mediaType: mimeType, data })),
      });
    }),
  }),

  check(request) {
    const { body, model } = request;
    checkTurns(body.contents, model);
    checkSignatures(body.contents, model);
    demand(!(request.maxOutputTokens > 65_536), "maxOutputTokens must be less than or equal to 65536");
    checkCalls(request);
    if (signsCalls(model)) {
      checkIds(
        request.calls.map((call) => call.id),
        /^.+$/s,
      );
    }
    checkTools(request.tools, { names: /^[A-Za-z_][\w.:-]{0,63}$/, arrayItems: true, keywordsByType: true });
    checkMedia(request.images, { types: allTypes.filter((type) => type !== "image/gif"), count: 3_000 });
  },

  refusal: ({ status, message: text }) => error(status, "INVALID_ARGUMENT", text)[1],

  failures: {
    bad_key: () => error(400, "INVALID_ARGUMENT", "API key not valid.", { reason: "API_KEY_INVALID" }),
    quota: () => quota("GenerateRequestsPerDayPerProjectPerModel", { retryDelay: "1s" }),
    rate_limit: ({ retryAfter = 0 }) =>
      quota("GenerateRequestsPerMinutePerProjectPerModel", { retryDelay: `${retryAfter}s` }),
    overloaded: () => error(503, "UNAVAILABLE", "The model is overloaded."),
    server: () => error(500, "INTERNAL", "An internal error has occurred."),
    unknown_model: ({ model }) => error(404, "NOT_FOUND", `models/${model} is not found`),
    too_long: ({ tokens, window }) =>
      error(
        400,
        "INVALID_ARGUMENT",
        `The input token count (${tokens}) exceeds the maximum${window ? ` number of tokens allowed (${window})` : ""}.`,
      ),
  },

  errorEvent: (_status, body) => body,

  stream(reply, { model }) {
    const chunk = (parts, more = {}) => ({ candidates: [{ content: { role: "model", parts }, ...more }] });
    const calls = reply.calls.map(({ id, name, json }) => ({ functionCall: { id, name, args: parseOrKeep(json) } }));
    // Gemini sends arguments as an object, so it has no way to send broken ones.
    const whole = calls.filter((part) => typeof part.functionCall.args === "object");
    const finish = whole.length < calls.length ? (reply.finish ?? "malformed") : reply.finish;
    const parts = [
      ...deltasOf(reply.reasoning ?? "").map((text) => ({ text, thought: true })),
      ...deltasOf(reply.text ?? "").map((text) => ({ text })),
      ...whole,
    ];
    const text = [reply.text ?? ""].flat().join("");
    if (signsCalls(model) && whole[0]) whole[0].thoughtSignature = signatureOf(model, whole[0]);
    else if (signsCalls(model) && text) parts.push({ text: "", thoughtSignature: signatureOf(model, { text }) });

    const reasons = { length: "MAX_TOKENS", refusal: "SAFETY", malformed: "MALFORMED_FUNCTION_CALL" };
    const usageMetadata = reply.usage && {
      promptTokenCount: reply.usage.input,
      cachedContentTokenCount: reply.usage.cacheRead,
      candidatesTokenCount: reply.usage.output,
    };
    const counted = usageMetadata && { ...usageMetadata, candidatesTokenCount: undefined };
    const finishReason = reasons[finish] ?? finish ?? "STOP";
    return {
      content: parts.map((part) => ({ ...chunk([part]), usageMetadata: counted })),
      end: [{ ...chunk([], { finishReason, finishMessage: reply.explanation }), usageMetadata }],
    };
  },
};
