import type { Attachment, Entry, ReplyPart } from "../entries.ts";
import { kindOf } from "../repair/attachments.ts";

type ReadBlob = (hash: string) => Promise<Uint8Array>;

/** Entries as plain text, which any model can be sent, with no tools declared and cut at any point. */
export async function transcriptOf(
  earlierSummary: string | undefined,
  entries: readonly Entry[],
  readBlob: ReadBlob,
): Promise<string> {
  const sections = earlierSummary === undefined ? [] : [`[Summary of what came before]\n${earlierSummary}`];
  for (const entry of entries) {
    sections.push(...sectionsOf(entry));
    const attachments = "attachments" in entry ? (entry.attachments ?? []) : [];
    for (const attachment of attachments) sections.push(await attachmentSection(attachment, readBlob));
  }
  return sections.join("\n\n");
}

function sectionsOf(entry: Entry): string[] {
  switch (entry.kind) {
    case "user":
      return [`[User]\n${entry.text}`];
    case "assistant":
      return entry.parts.flatMap(partSection);
    case "tool_result":
      return [`[Result of ${entry.tool}: ${entry.status}]\n${entry.text}`];
    case "note":
      return [`[Offshoot]\n${entry.text}`];
    case "end":
      return entry.status === "stopped" ? ["[The user interrupted the agent]"] : [];
    case "question":
    case "approval":
    case "custom":
    case "compaction":
      return [];
  }
}

function partSection(part: ReplyPart): string[] {
  switch (part.type) {
    case "text":
      return [`[Agent]\n${part.text}`];
    case "tool_call":
      return [`[Agent calls ${part.name}]\n${part.input}`];
    case "reasoning": // It may be another model's, which this one is never sent.
      return [];
  }
}

async function attachmentSection(attachment: Attachment, readBlob: ReadBlob): Promise<string> {
  const heading = `[Attached: ${attachment.name}]`;
  const bytes = kindOf(attachment) === "text" ? await readBlob(attachment.blob).catch(() => undefined) : undefined;
  return bytes ? `${heading}\n${new TextDecoder().decode(bytes)}` : heading;
}
