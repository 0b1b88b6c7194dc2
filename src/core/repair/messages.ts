import type { LanguageModelV3Message, LanguageModelV3ToolResultPart } from "@ai-sdk/provider";
import type { Attachment } from "../entries.ts";
import type { AttachmentPart } from "./attachments.ts";
import type { Exchange, Piece, Result } from "./exchange.ts";
import type { ModelTarget } from "./target.ts";
import * as wording from "./wording.ts";

const text = (words: string) => ({ type: "text", text: words }) as const;

/** An exchange as messages, in the order that the target's turn rules allow. */
export function messagesOf(
  exchange: Exchange,
  target: ModelTarget,
  show: (attachment: Attachment) => AttachmentPart,
): LanguageModelV3Message[] {
  const { reply, results, pieces } = target.hasTools ? withNotesInResult(exchange) : exchange;
  const answers = target.hasTools ? results.map((result) => answer(result, result.attachments.map(show), target)) : [];
  const told = target.hasTools ? [] : results.flatMap(resultInWords);
  const said = [
    ...answers.flatMap(({ moved }) => moved),
    ...[...told, ...pieces].map((piece) => (typeof piece === "string" ? text(piece) : show(piece))),
  ];

  const messages: LanguageModelV3Message[] = reply ? [reply] : [];
  if (answers.length > 0) {
    messages.push({ role: "tool", content: answers.map(({ part }) => part) });
    if (said.length === 0) return messages;
    if (!target.userAfterResults) messages.push({ role: "assistant", content: [text(wording.resultsReceived)] });
  }
  messages.push({ role: "user", content: said.length > 0 ? said : [text(wording.continuePrompt)] });
  return messages;
}

/** A user message that holds only notes would be taken for a new prompt, so they go at the end of the last result. */
function withNotesInResult(exchange: Exchange): Exchange {
  const { results, pieces, userSpoke } = exchange;
  const last = results.at(-1);
  if (!last || userSpoke || pieces.length === 0) return exchange;
  return { ...exchange, results: results.with(-1, { ...last, text: [last.text, ...pieces].join("\n\n") }), pieces: [] };
}

const resultInWords = (result: Result): Piece[] => [
  wording.resultAsText(result.name, result.text),
  ...result.attachments,
];

/** A result with all of its words in one text, and the files that have to follow it in a user message. */
function answer(
  result: Result,
  shown: readonly AttachmentPart[],
  target: ModelTarget,
): { part: LanguageModelV3ToolResultPart; moved: AttachmentPart[] } {
  const value = [result.text, ...shown.flatMap((each) => (each.type === "text" ? [each.text] : []))].join("\n\n");
  const files = shown.filter((each) => each.type === "file");
  // An error result can hold only text.
  const inside = result.failed ? [] : files.filter((file) => target.media.typesInResults.includes(file.mediaType));
  const outside = files.filter((file) => !inside.includes(file));
  const media = inside.map(({ data, mediaType, filename }) =>
    mediaType.startsWith("image/")
      ? ({ type: "image-data", data, mediaType } as const)
      : ({ type: "file-data", data, mediaType, filename } as const),
  );
  return {
    part: {
      type: "tool-result",
      toolCallId: result.id,
      toolName: result.name,
      output:
        media.length > 0
          ? { type: "content", value: [text(value), ...media] }
          : { type: result.failed ? "error-text" : "text", value },
    },
    moved: outside.length > 0 ? [text(wording.attachedToResult(result.name)), ...outside] : [],
  };
}
