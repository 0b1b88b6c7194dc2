import { defineAgent, defineTool, edit, glob, read, write } from "offshoot";
import { z } from "zod";
import { script } from "./script.ts";

const { env } = process;
export const modelId =
  env.OFFSHOOT_MODEL ||
  (env.ANTHROPIC_API_KEY && "anthropic/claude-sonnet-5-5") ||
  (env.OPENAI_API_KEY && "openai/gpt-6.1-sol") ||
  (env.GEMINI_API_KEY && "google/gemini-4-argon");

// It copies nothing: the entry of its result has a checkpoint, and /sites serves the files of that.
const publish = defineTool({
  name: "publish",
  description: "Makes the site public, as it is now. Use it only when you are asked to.",
  schema: z.object({}),
  replay: "safe",
  handler: (_, { sessionId }) => `Published at /sites/${sessionId}/`,
});

export const builder = defineAgent({
  name: "builder",
  // A function is asked at each run, so existing apps get the real model once a key is set.
  model: () => modelId || script,
  prompt: `You build a small web site in plain HTML, CSS and JavaScript, starting from index.html.
Use relative links, and leave serve.mjs alone. The user sees a live preview, so reply briefly, in plain text.`,
  tools: [read, write, edit, glob, publish],
  approve: ["publish"],
});
