// The prompt that an outside agent is sent: whatever it does not know yet.
import type { ContentBlock, PromptCapabilities } from "@agentclientprotocol/sdk";
import type { AgentSpec } from "../../agents/agent.ts";
import { contextOf } from "../../core/context/context.ts";
import type { Attachment, Entry, ToolCall } from "../../core/entries.ts";
import { kindOf, show } from "../../core/repair/attachments.ts";
import { fromOffshoot } from "../../core/repair/wording.ts";
import { clip } from "../../core/text/text.ts";
import type { Journal } from "../../loop/journal.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { readBlob } from "../../store/files/blobs.ts";
import { pathMover, withoutOldFolder } from "../recording/paths.ts";
import { historyOf } from "./history.ts";
import { unusedApproval } from "./permission.ts";

const maxApprovedChars = 16_000;

const takingOver =
  "You are taking over a conversation that started without you. This is a record of it, in which long parts are cut and " +
  "tools may have other names than yours. Work only in your working folder, which has its files. If an absolute path " +
  "in the record leads to another copy of them, leave that alone, and use the same file in your folder.";
const catchingUp = "Your process was ended and started again. This is the last that was recorded.";
const continuing = "Continue the work from there. Before you repeat a call that was interrupted, find out what it did.";
/** The call is spelled out, since an agent that was ended as it asked may not have saved it. */
const approved = ({ name, input }: ToolCall) =>
  `The user has approved the call that was not run, so make it again just as it was: ${name} ${clip(input, maxApprovedChars)}`;

const text = (words: string): ContentBlock => ({ type: "text", text: words });

/** What has been added since the last reply is the prompt. This counts the entries before that. */
export const historyLength = (entries: readonly Entry[]): number =>
  entries.findLastIndex(({ kind }) => kind !== "user" && kind !== "note" && kind !== "custom") + 1;

/** `known` is how many of the thread's entries the agent knows of. `isFirst` says that it has had no prompt from us yet. */
export async function catchUpPrompt(
  journal: Journal,
  sandbox: Sandbox,
  { known, isFirst }: { known: number; isFirst: boolean },
  accepts: PromptCapabilities = {},
) {
  const { entries, session } = journal;
  const read = (hash: string) => readBlob(sandbox.runtime.store.db, hash);
  const { compaction, prompts, start } = contextOf(known === 0 ? entries : []);
  const unknown = [...prompts, ...entries.slice(Math.max(known, start))];
  const split = historyLength(unknown);
  const history = await historyOf(compaction?.text || undefined, unknown.slice(0, split), read);

  const blocks = isFirst ? introduction(session.settings.agent, session.settings.subfolder) : [];
  if (history) {
    const movePaths = await pathMover(sandbox, session.settings.importedFrom);
    const record = movePaths(withoutOldFolder(history)).replaceAll("</history>", "<\\/history>");
    blocks.push(text(`${fromOffshoot(known === 0 ? takingOver : catchingUp)}\n\n<history>\n${record}\n</history>`));
  }
  const latest = unknown.slice(split);
  for (const entry of latest) {
    for (const attachment of (entry.kind === "user" && entry.attachments) || [])
      blocks.push(attached(attachment, await read(attachment.blob), accepts));
    blocks.push(...blocksOf(entry));
  }
  if (!latest.some(({ kind }) => kind === "user")) {
    const call = unusedApproval(journal);
    blocks.push(text(fromOffshoot(call ? approved(call) : continuing)));
  }
  return blocks;
}

/** The project's own instructions are left out, since agents read those by themselves. */
function introduction({ prompt }: AgentSpec, subfolder: string | undefined): ContentBlock[] {
  const where =
    subfolder &&
    subfolder !== "." &&
    fromOffshoot(
      `The user was in the subfolder ${JSON.stringify(subfolder)}, so what they say may be relative to that.`,
    );
  return [prompt, where].flatMap((words) => (words ? [text(words)] : []));
}

function blocksOf(entry: Entry): ContentBlock[] {
  if (entry.kind === "note") return entry.repeated ? [] : [text(fromOffshoot(withoutOldFolder(entry.text)))];
  return entry.kind === "user" && entry.text.trim() ? [text(entry.text)] : [];
}

function attached(attachment: Attachment, bytes: Uint8Array, accepts: PromptCapabilities): ContentBlock {
  const kind = kindOf(attachment);
  const isTaken = kind === "text" || (kind === "image" ? accepts.image : accepts.embeddedContext);
  const shown = show(attachment, isTaken ? undefined : "this agent takes no such file", bytes);
  if (shown.type === "text") return text(shown.text);
  const { data, mediaType: mimeType } = shown;
  if (kind === "image") return { type: "image", data, mimeType };
  return {
    type: "resource",
    resource: { uri: `attachment:${encodeURIComponent(attachment.name)}`, mimeType, blob: data },
  };
}
