import type { ClientTool, QuestionBody } from "../core/entries.ts";
import { uncheckedObject } from "../core/schema.ts";
import type { QuestionTool } from "./tool.ts";

/** A call to a client's tool is a question whose text is the arguments, so waiting for it holds no process. */
export const clientTool = ({ name, description, parameters }: ClientTool): QuestionTool => ({
  name,
  description,
  schema: uncheckedObject({ type: "object", ...parameters }),
  files: "none",
  question: (args) => JSON.stringify(args),
});

/** The only other tool that wants an answer is `ask`, whose name no client's may have. */
export const isForClient = ({ wants, tool, from }: QuestionBody): boolean =>
  wants === "answer" && tool !== "ask" && !from;
