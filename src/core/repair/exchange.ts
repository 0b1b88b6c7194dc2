import type { AssistantBody, Attachment, CompactionBody, Entry, ToolResultBody, UserBody } from "../entries.ts";
import { wellFormed } from "../text/text.ts";
import type { CallIds } from "./call-ids.ts";
import { type AssistantMessage, type Call, isBlank, repairReply } from "./reply.ts";
import type { ModelTarget } from "./target.ts";
import * as wording from "./wording.ts";

/** Something in a user message. */
export type Piece = string | Attachment;

export interface Result extends Call {
  readonly text: string;
  readonly failed: boolean;
  readonly attachments: readonly Attachment[];
}

/**
 * An exchange is one reply, and all that the model is told before its next one. Each exchange is legal by itself and
 * ends on the user's side, so any sequence of them is legal too, and a later one never changes an earlier one.
 */
export interface Exchange {
  /** The reply is missing only from the exchange that opens a request. */
  readonly reply: AssistantMessage | undefined;
  /** A result for each call, in order. Until a result's entry is added, it says that the call was not run. */
  readonly results: readonly Result[];
  /** The indexes of the calls that a result may still come for. */
  readonly open: readonly number[];
  readonly pieces: readonly Piece[];
  /** Whether the user has had a part in `pieces`, with a message or a stop. Until then they are only notes. */
  readonly userSpoke: boolean;
}

/** The exchange before the first reply. */
export function openingExchange(summary: string | undefined, compaction?: CompactionBody): Exchange {
  const pieces = [...(summary === undefined ? [] : [wellFormed(summary)]), ...backgroundOf(compaction ?? {})];
  return { reply: undefined, results: [], open: [], pieces, userSpoke: false };
}

export function replyExchange(reply: Entry<AssistantBody>, target: ModelTarget, callIds: CallIds): Exchange {
  const { message, calls } = repairReply(reply, target, callIds);
  const results = calls.map((call) => ({ ...call, text: wording.notRun, failed: true, attachments: [] }));
  return { reply: message, results, open: [...calls.keys()], pieces: [], userSpoke: false };
}

/** Adds an entry that does not start an exchange of its own. */
export function extendExchange(exchange: Exchange, entry: Entry): Exchange {
  const adding = (pieces: readonly Piece[]) => ({ ...exchange, pieces: [...exchange.pieces, ...pieces] });
  switch (entry.kind) {
    case "tool_result":
      return withResult(exchange, entry);
    case "user":
      return { ...adding([...backgroundOf(entry), ...piecesOf(entry)]), userSpoke: true };
    case "note":
      return entry.repeated || isBlank(entry.text)
        ? exchange
        : adding([wording.fromOffshoot(wellFormed(entry.text)), ...backgroundOf(entry)]);
    case "end":
      return entry.status === "stopped" ? { ...adding([wording.interrupted]), userSpoke: true } : exchange;
    case "assistant": // This reply has nothing to send, but later results refer to its calls.
      return { ...exchange, open: [] };
    case "question":
    case "approval":
    case "custom":
    case "compaction":
      return exchange;
  }
}

export const attachmentsOf = ({ results, pieces }: Exchange): Attachment[] => [
  ...results.flatMap((result) => result.attachments),
  ...pieces.filter((piece) => typeof piece !== "string"),
];

/** A file that is attached twice may be kept once and left out once, so each use is an object of its own. */
const uses = (attachments: readonly Attachment[] = []): Attachment[] => attachments.map((each) => ({ ...each }));

function withResult(exchange: Exchange, { callIndex, status, text, attachments }: ToolResultBody): Exchange {
  const call = exchange.results[callIndex];
  if (!call || !exchange.open.includes(callIndex)) return exchange;
  const result = {
    ...call,
    text: isBlank(text) ? wording.noOutput : wellFormed(text),
    failed: status !== "ok",
    attachments: uses(attachments),
  };
  const open = exchange.open.filter((index) => index !== callIndex);
  return { ...exchange, results: exchange.results.with(callIndex, result), open };
}

const backgroundOf = ({ background = [] }: Pick<UserBody, "background">): Piece[] =>
  background.length > 0 ? [wording.fromOffshoot(wellFormed(background.map(({ text }) => text).join("\n\n")))] : [];

function piecesOf({ text, attachments }: UserBody): Piece[] {
  const pieces = [...uses(attachments), ...(isBlank(text) ? [] : [wellFormed(text)])];
  return pieces.length > 0 ? pieces : [wording.emptyMessage];
}
