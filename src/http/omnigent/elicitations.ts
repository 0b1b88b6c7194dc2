import { suggestRule } from "../../core/allow/rules.ts";
import type { Entry, QuestionBody } from "../../core/entries.ts";
import type { OpenQuestion } from "../../sessions/history/tail.ts";
import { isForClient } from "../../tools/client.ts";
import type { Elicitation } from "./wire.ts";

const answerSchema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };

export const elicitationOf = ({ id, text, wants, tool, target }: Entry<QuestionBody>): Elicitation => ({
  type: "response.elicitation_request",
  elicitation_id: id,
  method: "elicitation/create",
  params: { mode: "form", message: text, requestedSchema: wants === "answer" ? answerSchema : undefined },
  wants,
  tool,
  suggested_rule: target && suggestRule(target),
});

/** A call of a client's own tool is no elicitation: the stream shows it as an item with the status `action_required`. */
export const elicitationsOf = (open: readonly OpenQuestion[]): Elicitation[] =>
  open.flatMap(({ question }) => (isForClient(question) ? [] : elicitationOf(question)));
