import { z } from "zod";
import type { QuestionTool } from "./tool.ts";

const schema = z.object({
  question: z.string().min(1).describe("One question that can be answered without reading the conversation."),
});

export const ask: QuestionTool<typeof schema> = {
  name: "ask",
  description:
    "Asks the user a question and waits for the answer, which may take hours. Use it for a decision that is theirs " +
    "and that would be costly to guess wrong, never for what you can find out yourself. Give the choices that you see.",
  schema,
  files: "none",
  question: ({ question }) => question,
};
