import type { LanguageModelV3, LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { Environment } from "../../core/environment.ts";
import type { Endpoint, ModelRules, PreparedRequest } from "../model.ts";

/** What differs from one provider's API to the next. */
export interface Protocol {
  /** Loads the SDK. Its address and key are always given, or it would look for them in `process.env`. */
  adapter(modelId: string, endpoint: Endpoint, env: Environment): Promise<LanguageModelV3>;
  rules(modelId: string, contextWindow: number | undefined): Omit<ModelRules, "maxOutputTokens">;
  /** What to add to, or change in, a plain call. */
  options(modelId: string, attempt: PreparedRequest): Partial<LanguageModelV3CallOptions>;
  /** The most of a listed window that is used. */
  readonly largestWindow?: number;
}

/** The rules that most models share. */
export const usualRules = {
  callIds: /^[\w-]{1,64}$/,
  reasoningFrom: 0,
  userAfterResults: true,
  plainKeys: false,
  keywordsByType: false,
};

export const imageTypes = ["image/jpeg", "image/png", "image/gif", "image/webp"];
export const pdfType = "application/pdf";
export const megabytes = 1_000_000;
