// Limits by a model's family and version. They hold for a model that is newer than the price list, too.
import { claudeVersionOf } from "../protocols/anthropic.ts";
import { geminiVersionOf } from "../protocols/google.ts";
import { isOpenAiReasoner } from "../protocols/openai.ts";

interface Limits {
  readonly contextWindow?: number;
  readonly maxOutputTokens: number;
}

/** For a model of no known family. Servers that allow less say so, and are then sent less. */
export const usualOutputTokens = 16_384;

/** `modelId` may start with its maker, as on OpenRouter. */
export function familyLimitsOf(modelId: string): Limits {
  const name = modelId.slice(modelId.lastIndexOf("/") + 1);
  return claudeLimits(name) ?? geminiLimits(name) ?? gptLimits(name) ?? { maxOutputTokens: usualOutputTokens };
}

function claudeLimits(name: string): Limits | undefined {
  const version = claudeVersionOf(name);
  if (version === undefined) return undefined;
  if (version >= 4.6) return { contextWindow: 1_000_000, maxOutputTokens: 128_000 };
  const contextWindow = 200_000;
  if (version < 3.7) return { contextWindow, maxOutputTokens: version >= 3.5 ? 8_192 : 4_096 };
  return { contextWindow, maxOutputTokens: version < 4.5 && name.includes("opus") ? 32_000 : 64_000 };
}

function geminiLimits(name: string): Limits | undefined {
  const version = geminiVersionOf(name);
  if (version >= 1.5) return { contextWindow: 1_048_576, maxOutputTokens: version >= 2.5 ? 65_536 : 8_192 };
  return undefined;
}

function gptLimits(name: string): Limits | undefined {
  if (/^o\d/.test(name)) return { contextWindow: 200_000, maxOutputTokens: 100_000 };
  if (isOpenAiReasoner(name) && name.includes("-chat")) return { contextWindow: 128_000, maxOutputTokens: 16_384 };
  // The window is 400,000 tokens or more, of which the input may take 272,000.
  if (isOpenAiReasoner(name)) return { contextWindow: 272_000, maxOutputTokens: 128_000 };
  if (name.startsWith("gpt-4.1")) return { contextWindow: 1_000_000, maxOutputTokens: 32_768 };
  return /^gpt-(?:3\.5|4(?:-|$))/.test(name) ? { maxOutputTokens: 4_096 } : undefined;
}
