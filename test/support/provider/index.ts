/**
 * The strict provider: one HTTP server on loopback that speaks Anthropic Messages, OpenAI Responses, Gemini and chat
 * completions, and refuses what the real services are known to refuse. It shares no code with `src`.
 */
export * from "./replies.ts";
export { startProvider } from "./server.ts";

/** A model of each protocol. */
export const models = {
  anthropic: "anthropic/claude-sonnet-5-5",
  openai: "openai/gpt-6.1-sol",
  google: "google/gemini-4-argon",
  chat: "chat/qwen3",
};
