import { messageOf } from "../../core/errors.ts";
import { getNumber, getPath, getString, tryParseJson } from "../../core/text/json.ts";

export type ProviderErrorKind =
  /** For these four kinds, another attempt may succeed. */
  | "transient"
  | "rate_limited"
  | "unreachable"
  | "stalled"
  /** For the rest, the same request would fail again. */
  | "too_long"
  | "bad_key"
  | "no_workspace"
  | "forbidden"
  | "blocked"
  | "no_quota"
  | "no_tools"
  | "not_found"
  | "refused";

interface Details {
  readonly status?: number | undefined;
  /** Everything that the server said. */
  readonly body?: string;
  /** How long the server asked us to wait. */
  readonly waitMs?: number | undefined;
  /** The context window, where the server named it. */
  readonly window?: number | undefined;
  readonly cause?: unknown;
}

/** Why one attempt failed, in terms that are the same for every provider. */
export class ProviderError extends Error {
  constructor(
    readonly kind: ProviderErrorKind,
    message: string,
    readonly details: Details = {},
  ) {
    super(message);
  }
}

// Providers have no codes for most of this, so their messages have to be matched.
const anyOf = (...phrases: string[]) => new RegExp(phrases.join("|"), "i");
const tooLong = anyOf(
  "(?:prompt|input) (?:is )?too long",
  "request[ _]too[ _]large",
  "exceeds? (?:the )?(?:available )?context (?:window|size|limit|length)",
  "context_length_exceeded",
  "exceed_context_size_error",
  "input token count.{0,20} exceeds the maximum",
  "maximum context length",
  "request payload size exceeds",
  "decoded body exceeds \\d+ bytes",
  "ContextWindowExceededError",
  "(?:greater|longer) than the (?:model'?s )?context length",
  "maximum (?:prompt length is|allowed input length)",
  "context window exceeds limit",
  "range of input length",
  "prompt exceeds max length",
  "prompt token count.{0,20} exceeds the limit",
  "but the configured context size is",
  "model_context_window_exceeded",
  "(?:longer than|exceeds?) the max(?:imum model length|_model_len)",
  "`inputs` tokens \\+ `max_new_tokens` must be",
);
/** Limits on the rate, the quota and the output are put in these words too, so they count only without `otherLimit`. */
const looselyTooLong = anyOf(
  "context[ _](?:length|window|size|limit) (?:is |was |has been )?exceeded",
  "(?:request|conversation|context|messages?) (?:is |are |was )?too long",
  "too many (?:input |prompt )?tokens",
  "exceed(?:s|ed)?\\b.{0,60}(?:tokens? limit|context (?:window|length))",
  "token limit (?:is |was )?exceeded",
  "reduce the length of (?:the|your) (?:messages|prompt|input)",
);
const otherLimit = anyOf(
  "rate[ _-]?limit|throttl|please wait|(?:try again|retry) (?:in|after|later)",
  "per[ _-](?:sec|min|hour|day|month)|\\bTP[MD]\\b|hourly|daily|weekly|monthly|quota",
  "(?:output|completion) tokens? limit|max_\\w*tokens\\W+(?:\\d+\\W+)?exceeds.{0,40}tokens? limit",
);
const noQuota = anyOf(
  "insufficient_quota",
  "enforced_spend_limit_reached",
  'quotaId\\W+[^"]*PerDay',
  "credit balance",
  "billing_error",
  "specified (?:\\w+ )?API usage limits",
);
const policy = anyOf(
  '"(?:code|type)":\\s*"\\w*(?:_policy|policy_violation|content_filter|moderation_blocked)',
  "(?:usage|content(?: management| filtering)?) polic(?:y|ies)",
  "(?:input|content|prompt) was flagged",
);
const noTools = anyOf(
  "(?:not|endpoints found that) support (?:tools?(?: use| call\\w*)?|function call\\w*)(?![\\w ])",
  "(?:tools|tool use|(?:tool|function) calling)\\W+(?:is|are) not (?:supported|enabled)",
  "requires --(?:jinja|enable-auto-tool-choice)",
);
const rateLimit = anyOf("rate[ -]?limit", "too[ _]many[ _]requests", "slow_down");
const badKey = anyOf("API_KEY_INVALID", "invalid_api_key", "authentication_error");
const windowSizes = [
  /tokens > (\d+) maximum/,
  /maximum (?:context|prompt) length is (\d+)/,
  /(?:maximum (?:allowed input|context|model) length of|configured context size is) (\d[\d,]*)/,
  /context length \((\d[\d,]*)/,
  /model with (\d+) maximum context length/,
  /Range of input length should be \[\d+, ?(\d+)/,
  /prompt token count.{0,20} exceeds the limit of (\d+)/,
  /exceeded model token limit: (\d+)/,
  /maximum number of tokens allowed \((\d+)\)/,
  /context limit: \d+ \+ \d+ > (\d+)/,
  /"n_ctx":\s*(\d+)/,
  /Request too large for.*?Limit (\d+)/,
];

/** Classifies whatever an adapter threw, or put in an `error` part. */
export function toProviderError(error: unknown): ProviderError {
  if (error instanceof ProviderError) return error;
  if (error instanceof Error && error.message.startsWith("Type validation failed")) return malformed(error);
  const body =
    getString(error, "responseBody") ?? (error instanceof Error ? error.message : JSON.stringify(error)) ?? "";
  const code = getNumber(error, "statusCode") ?? getNumber(error, "code");
  const status = code !== undefined && code >= 300 && code < 600 ? code : undefined;
  const header = (name: string) => getString(error, "responseHeaders", name);
  const window = windowSizes.map((size) => Number(size.exec(body)?.[1]?.replaceAll(",", ""))).find((size) => size > 0);
  const kind = kindOf(error, status, body, header("x-should-retry"));
  const waitMs = waitOf(header, body) ?? (kind === "rate_limited" ? waitInWords(body) : undefined);
  return new ProviderError(kind, wordsOf(error, body), { status, body, window, waitMs, cause: error });
}

/** An event that the adapter could not read. Its message is a dump of a schema, and any status is its own invention. */
function malformed(error: Error): ProviderError {
  const event = getPath(error, "value") ?? getPath(tryParseJson(getString(error, "responseBody")), "value");
  const type = getString(event, "type");
  // Gateways leave fields out of an event, and it may still report an error.
  const reported = getPath(event, "response", "error");
  if (reported) return toProviderError({ error: reported });
  if (getPath(event, "error") || (type === "error" && getString(event, "message"))) return toProviderError(event);
  const words = `the server sent ${type ? `a ${type} event` : "an event"} that does not follow the protocol`;
  return new ProviderError("refused", words, { cause: error });
}

function kindOf(
  error: unknown,
  status: number | undefined,
  body: string,
  shouldRetry: string | undefined,
): ProviderErrorKind {
  // A gateway that has no server to send to may say anything, such as what the last one answered to someone else.
  if (status === 503 || status === 529) return shouldRetry === "false" ? "refused" : "transient";
  if (status === 413 || tooLong.test(body)) return "too_long";
  if (status !== 429 && status !== 402 && looselyTooLong.test(body) && !otherLimit.test(body)) return "too_long";
  if (noTools.test(body)) return "no_tools";
  if (status === 402 || noQuota.test(body)) return "no_quota";
  // OpenAI's adapter gives the status 500 to any error inside a stream that it does not know, a policy's included.
  if (status !== 429 && policy.test(body)) return "blocked";
  if (/anthropic-workspace-id/i.test(body)) return "no_workspace";
  if (status === 401 || badKey.test(body)) return "bad_key";
  if (shouldRetry === "false") return "refused";
  if (status === 429 || /rate_limit/.test(body)) return "rate_limited";
  if ((status === undefined || status === 500) && rateLimit.test(body)) return "rate_limited";
  if (shouldRetry === "true") return "transient";
  if (status === 502 || status === 504) return "transient";
  if (status === 403) return "forbidden";
  if (status === 404 || /model_not_found/.test(body)) return "not_found";
  if (/invalid_(?:request_error|prompt)/.test(body)) return "refused";
  if (status !== undefined) return status >= 500 || status === 408 || status === 409 ? "transient" : "refused";
  // What is left has no status: a plain object from inside a stream, a network error, or the adapter's own error.
  if (!(error instanceof Error)) return "transient";
  if (error.name === "AI_APICallError" && getPath(error, "statusCode") === undefined) {
    const codes = causesOf(error).map((cause) => getString(cause, "code") ?? "");
    if (codes.some((each) => /CERT|TLS|SSL|SIGNATURE/.test(each))) return "refused";
    return codes.some((each) => /SOCKET|ECONNRESET|EPIPE/.test(each)) ? "transient" : "unreachable";
  }
  return /^AI_(?:APICall|InvalidResponseData|JSONParse|EmptyResponseBody)Error$/.test(error.name) ||
    getPath(error, "isRetryable") === true
    ? "transient"
    : "refused";
}

function causesOf(error: Error): Error[] {
  const chain = [error];
  for (let { cause } = error; cause instanceof Error && chain.length < 8; { cause } = cause) chain.push(cause);
  return chain;
}

/** The most useful message: the server's own, or that of the deepest cause of a network error. */
function wordsOf(error: unknown, body: string): string {
  const json = tryParseJson(body);
  const said = getPath(json, "error") ?? getPath(json, "response", "error") ?? json;
  // OpenRouter wraps what the provider behind it said.
  const wrapped = getString(said, "metadata", "raw");
  const words =
    getString(tryParseJson(wrapped), "error", "message") ?? wrapped ?? getString(said, "message") ?? getString(said);
  if (words) return words;
  if (error instanceof Error && getPath(error, "responseBody") === undefined) {
    const deepest = causesOf(error).at(-1);
    return deepest?.message || (getString(deepest, "code") ?? error.message);
  }
  return getString(error, "responseBody") === "" || /^\s*</.test(body) ? messageOf(error) : body;
}

function waitOf(header: (name: string) => string | undefined, body: string): number | undefined {
  const after = header("retry-after") ?? "";
  return [
    Number.parseFloat(header("retry-after-ms") ?? ""),
    /^[\d.]+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now(),
    Number(/"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1]) * 1000,
  ].find((ms) => ms >= 0);
}

const unitMs: Record<string, number> = { ms: 1, m: 60_000, h: 3_600_000 };

/** Inside a stream there are no headers, and the wait is in a sentence: `try again in 1m20.4s`, `retry after 6 seconds`. */
function waitInWords(body: string): number | undefined {
  const [, span] = /(?:try again|retry) (?:in|after) ((?:[\d.]{1,12} ?(?:ms|[hms])[a-z]* ?){1,3})/i.exec(body) ?? [];
  if (span === undefined) return undefined;
  const steps = [
    ...span
      .toLowerCase()
      .replace("millis", "ms")
      .matchAll(/([\d.]+) ?(ms|[hms])/g),
  ];
  return (
    Math.round(steps.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (unitMs[unit] ?? 1_000), 0)) ||
    undefined
  );
}
