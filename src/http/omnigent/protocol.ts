/** The version of omnigent's API that the session routes follow. */
export const protocolVersion = "0.11.0";

/** Omnigent's names for the loops that a runner offers. Ours stands in for both. */
export const harnesses = ["openai-agents", "claude-sdk"];

/** Omnigent's clients name a model with no provider, and mean that of the model which it replaces. */
export const withProvider = (model: string, replaced: string | undefined): string =>
  model.includes("/") || !replaced ? model : `${replaced.split("/")[0]}/${model}`;
