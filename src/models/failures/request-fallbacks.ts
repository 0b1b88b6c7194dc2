import type { ModelTarget } from "../../core/repair/target.ts";
import type { OptionalField, PreparedRequest } from "../model.ts";
import { nineCharacterIds } from "../protocols/chat.ts";
import { leastOutputTokens } from "../window.ts";
import type { ProviderError } from "./provider-error.ts";

/** How requests to a model are built. The settings start as its rules, and are tightened when its server refuses. */
export interface RequestSettings {
  readonly target: ModelTarget;
  readonly maxOutputTokens: number;
  /** Whether the thinking level is sent. */
  readonly setsThinking: boolean;
  /** Whether `off` is sent as `low`. */
  readonly mustThink: boolean;
  readonly without: readonly OptionalField[];
}

export interface RequestFallback {
  readonly settings: RequestSettings;
  /** What the user should know, after the model's id. */
  readonly notice?: string;
}

const staleReasoning =
  /invalid_encrypted_content|invalid\W+(?:thought\W)?signature|corrupted thought signature|bound to a different conversation|required following item|blocks.{0,60}cannot be modified/i;
const unwantedReasoning =
  /(?:reasoning_content|\W'reasoning'|\d\.reasoning\b).{0,80}(?:unsupported|not (?:permitted|allowed))/i;
const mandatoryThinking =
  /(?:reasoning|thinking) (?:is (?:mandatory|required)|cannot be (?:disabled|turned off))|only works in thinking mode/i;
const optionalFields: readonly (readonly [OptionalField, RegExp])[] = [
  ["block_binding", /block_binding|thinking-binding/],
  ["display", /thinking\.(?:\w+\.)?display/],
  ["adaptive", /tag \W*adaptive|adaptive thinking is not supported/i],
  ["top_level_cache_control", /cache_control/],
  ["cache_control", /cache_control/],
  ["prompt_cache_key", /prompt_cache_key/],
];
const unwantedThinking =
  /reasoning[._ ](?:effort|summar)|support (?:thinking|reasoning)|thinking[._ ]?(?:level|budget|type|config)|output_config|effort parameter/i;
const unwantedMedia = /image|\bpdf|multimodal|vision\b/i;
/** A server that knows nothing of files complains only that the content is not a string. */
const unwantedParts =
  /content.{0,80}(?:must|should|expected|has to|needs to|is not|of type).{0,30}\bstr(?:ing)?\b|expected (?:a )?string.{0,30}(?:array|list)|sequence, expected a string|concatenate str \(not \W*list/i;
const strictTurns = /roles must alternate|role 'user' after role 'tool'|must be a-z, A-Z, 0-9|length of 9/i;
const outputLimit = /max_?(?:completion_|output_?)?tokens/i;

/**
 * The settings with which a refused request is worth sending again, if there are any. No list of models is complete,
 * and without a fallback, a history that one server refuses would fail every later request too. Each fallback turns
 * something off for good, so the retries end.
 */
export function requestFallback(
  failure: ProviderError,
  sent: PreparedRequest,
  settings: RequestSettings,
): RequestFallback | undefined {
  const { body = "", status } = failure.details;
  const { target } = settings;
  const withTarget = (change: Partial<ModelTarget>): RequestSettings => ({
    ...settings,
    target: { ...target, ...change },
  });

  // llama.cpp reports what its template cannot take as a 500.
  const isUnexplained = failure.kind === "transient" && status === 500;
  if (!["refused", "not_found", "no_quota"].includes(failure.kind) && !isUnexplained) return undefined;

  const nextSeq = (sent.entries.at(-1)?.seq ?? 0) + 1;
  if (staleReasoning.test(body) && target.reasoningFrom < nextSeq) {
    return {
      settings: withTarget({ reasoningFrom: nextSeq }),
      notice: "refused its earlier reasoning, so that is left out",
    };
  }
  if (unwantedReasoning.test(body) && target.reasoningFrom < Infinity) {
    return { settings: withTarget({ reasoningFrom: Infinity }) };
  }
  const [field] = optionalFields.find(([name, named]) => named.test(body) && !settings.without.includes(name)) ?? [];
  if (field) return { settings: { ...settings, without: [...settings.without, field] } };
  if (mandatoryThinking.test(body) && sent.thinking === "off") {
    return { settings: { ...settings, mustThink: true }, notice: "cannot stop thinking, so its level is low" };
  }
  if (unwantedThinking.test(body) && sent.thinking !== undefined) {
    return { settings: { ...settings, setsThinking: false }, notice: "refused the thinking level, so it uses its own" };
  }
  if ((unwantedMedia.test(body) || unwantedParts.test(body)) && hasMedia(sent)) {
    const media = { ...target.media, types: [] };
    return { settings: withTarget({ media }), notice: "refused an image or a PDF, so it is told only their names" };
  }
  if (strictTurns.test(body) && (target.userAfterResults || target.callIds !== nineCharacterIds)) {
    return { settings: withTarget({ userAfterResults: false, callIds: nineCharacterIds }) };
  }
  if (outputLimit.test(body)) {
    const named = Number(/(?:only afford|at most|less than or equal to|\d >|\[1,) \W?(\d+)/.exec(body)?.[1]);
    const maxOutputTokens = named < sent.maxOutputTokens ? named : Math.floor(sent.maxOutputTokens / 2);
    if (maxOutputTokens >= leastOutputTokens) return { settings: { ...settings, maxOutputTokens } };
  }
  return undefined;
}

const hasMedia = ({ prompt }: PreparedRequest): boolean =>
  prompt.some(
    ({ role, content }) =>
      role !== "system" &&
      content.some((part) => part.type === "file" || (part.type === "tool-result" && part.output.type === "content")),
  );
