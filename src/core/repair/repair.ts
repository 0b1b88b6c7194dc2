import type { LanguageModelV3Message, LanguageModelV3Prompt } from "@ai-sdk/provider";
import { type Bookmark, bookmarkOf, contextOf, hasOnlyGrown, keptEntries } from "../context/context.ts";
import type { Attachment, Entry } from "../entries.ts";
import { wellFormed } from "../text/text.ts";
import { chooseOmissions, type Omissions, show } from "./attachments.ts";
import { CallIds, noIds, type TakenIds } from "./call-ids.ts";
import { attachmentsOf, type Exchange, extendExchange, openingExchange, replyExchange } from "./exchange.ts";
import { messagesOf } from "./messages.ts";
import { claimCallIds, isBlank, isSendable } from "./reply.ts";
import type { ModelTarget } from "./target.ts";
import { summary } from "./wording.ts";

/** A history made fit for one target. It becomes a prompt once the bytes of its attachments are at hand. */
export interface Repaired extends Bookmark, RepairState {
  readonly target: ModelTarget;
  /** The blobs that `toPrompt` needs. */
  readonly blobs: readonly string[];
  readonly omissions: Omissions;
}

interface RepairState {
  /** What later entries cannot change. */
  readonly settled: {
    /** Each exchange's messages. An exchange with attachments stays unconverted: later ones decide which are sent. */
    readonly sections: readonly (LanguageModelV3Message[] | Exchange)[];
    readonly attachments: readonly Attachment[];
    readonly takenIds: TakenIds;
  };
  readonly last: Exchange;
}

/**
 * Makes any history acceptable to `target`, without changing it. Given its own earlier result for the same target
 * object, it reads only the entries that were added since; the outcome is the same as without.
 */
export function repair(entries: readonly Entry[], target: ModelTarget, previous?: Repaired): Repaired {
  const resumable = previous?.target === target && hasOnlyGrown(entries, previous) ? previous : undefined;
  const unread = resumable ? entries.slice(resumable.count) : keptEntries(entries);
  const { settled, last } = addEntries(unread, target, resumable ?? initialState(entries, target));
  const attachments = [...settled.attachments, ...attachmentsOf(last)];
  const omissions = chooseOmissions(attachments, target.media);
  const blobs = new Set(attachments.filter((each) => !omissions.has(each)).map((each) => each.blob));
  return { ...bookmarkOf(entries), target, settled, last, omissions, blobs: [...blobs] };
}

function initialState(entries: readonly Entry[], target: ModelTarget): RepairState {
  const { compaction, prompts, start } = contextOf(entries);
  const callIds = new CallIds(target.callIds, noIds);
  // Calls that were compacted away keep their ids, so that the others keep theirs.
  for (const entry of entries.slice(0, start)) if (entry.kind === "assistant") claimCallIds(entry, callIds);
  const opening = openingExchange(
    compaction?.text ? summary(compaction.text, prompts.length > 0) : undefined,
    compaction,
  );
  return {
    settled: { sections: [], attachments: [], takenIds: callIds.taken() },
    last: prompts.reduce(extendExchange, opening),
  };
}

function addEntries(unread: readonly Entry[], target: ModelTarget, from: RepairState): RepairState {
  const sections = [...from.settled.sections];
  const attachments = [...from.settled.attachments];
  const callIds = new CallIds(target.callIds, from.settled.takenIds);
  let { last } = from;
  for (const entry of unread) {
    if (entry.kind === "assistant" && isSendable(entry)) {
      const attached = attachmentsOf(last);
      sections.push(attached.length > 0 ? last : messagesOf(last, target, showNothing));
      attachments.push(...attached);
      last = replyExchange(entry, target, callIds);
    } else {
      last = extendExchange(last, entry);
    }
  }
  return { settled: { sections, attachments, takenIds: callIds.taken() }, last };
}

const showNothing = (attachment: Attachment) => show(attachment, undefined, undefined);

/** An attachment whose bytes are not in `blobs` is replaced by a note. */
export function toPrompt(
  { settled, last, target, omissions }: Repaired,
  system: string,
  blobs: ReadonlyMap<string, Uint8Array>,
): LanguageModelV3Prompt {
  const shown = (each: Attachment) => show(each, omissions.get(each), blobs.get(each.blob));
  const prompt: LanguageModelV3Prompt = isBlank(system) ? [] : [{ role: "system", content: wellFormed(system) }];
  for (const section of [...settled.sections, last]) {
    prompt.push(...(Array.isArray(section) ? section : messagesOf(section, target, shown)));
  }
  return prompt;
}
