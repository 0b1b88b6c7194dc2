import { readFile, stat } from "node:fs/promises";
import { basename, resolve } from "node:path";
import type { AgentSpec } from "../../agents/agent.ts";
import type { Attachment, RunLimits, UserBody } from "../../core/entries.ts";
import { badInput, messageOf, type OffshootError, systemCode } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import type { TemplatePart } from "../../core/inbox.ts";
import { formatBytes, wellFormed } from "../../core/text/text.ts";
import { codeAgentOf } from "../../loop/config/registry.ts";
import { type PackedBlob, packBlob } from "../../store/files/blobs.ts";
import { withActiveSpan } from "../../tracing/carrier.ts";
import type { EngineRuntime } from "../engines/engine.ts";

export const maxPromptBytes = 4 * 1024 * 1024;

export interface PromptOptions extends RunLimits {
  readonly text: string;
  /** What `text` stands for, if it is a slash command. `expandCommand` makes it. */
  readonly template?: readonly TemplatePart[];
  /** Images, PDFs or text files: their paths, their bytes, or ones that are stored already. */
  readonly attach?: readonly (string | { readonly name: string; readonly bytes: Uint8Array } | Attachment)[];
  readonly tools?: UserBody["tools"];
  readonly output?: UserBody["output"];
  readonly feedback?: UserBody["feedback"];
  readonly messageId?: UserBody["messageId"];
  readonly request?: UserBody["request"];
  readonly carried?: UserBody["carried"];
  /** A second prompt with the same key is taken for the first. */
  readonly idempotencyKey?: string;
  /** This process will not wait for the run at once, so any holder may run it. */
  readonly isUnattended?: boolean;
}

/** A prompt that has been checked, and is ready to be stored. */
export interface Message {
  readonly body: UserBody;
  readonly template?: PromptOptions["template"];
  readonly blobs: readonly PackedBlob[];
  readonly idempotencyKey?: string;
  /** The server that accepted the prompt, and so is responsible for its run. If it dies, another resumes the run. */
  readonly serverId?: string;
  /** The process that will wait for its run. */
  readonly sender?: string;
}

export const promptTooLong = (): OffshootError =>
  badInput(
    `The prompt is over ${formatBytes(maxPromptBytes)}.`,
    "Put the text in a file, and ask the agent to read it.",
  );

export async function prepareMessage(
  runtime: EngineRuntime,
  prompt: PromptOptions,
  agent: AgentSpec,
): Promise<Message> {
  const { text, attach = [], maxCostUsd, output, tools, feedback, carried, idempotencyKey } = prompt;
  const maxTurns = prompt.maxTurns ?? (codeAgentOf(runtime, agent) ?? agent).maxTurns;
  if (!text.trim() && attach.length === 0)
    throw badInput(
      "The prompt is empty.",
      phrase`Say what to do, as in: ${action("prompt", "", "fix the failing test")}`,
    );
  if (Buffer.byteLength(text) > maxPromptBytes) throw promptTooLong();

  const blobs: PackedBlob[] = [];
  const attachments: Attachment[] = [];
  const keep = async (bytes: Uint8Array) => {
    const blob = await packBlob(bytes);
    blobs.push(blob);
    return blob.hash;
  };
  for (const given of attach) {
    const file = typeof given === "string" ? await readAttachment(resolve(runtime.caller.cwd, given)) : given;
    const { prepareAttachment } = await import("../../tools/attachments.ts");
    attachments.push("blob" in file ? file : await prepareAttachment(file.name, file.bytes, keep));
  }
  const body: UserBody = {
    kind: "user",
    text: wellFormed(text),
    attachments: attachments.length > 0 ? attachments : undefined,
    limits: maxTurns === undefined && maxCostUsd === undefined ? undefined : { maxTurns, maxCostUsd },
    output,
    tools,
    feedback,
    messageId: prompt.messageId,
    request: prompt.request,
    carried: withActiveSpan(runtime.isLibrary ? { ...carried, isFromProgram: true } : carried),
  };
  const { leases } = runtime.store;
  const sender = prompt.isUnattended ? undefined : await leases.announce();
  return {
    body,
    template: prompt.template,
    blobs,
    idempotencyKey,
    sender,
    serverId: runtime.server && leases.holderId,
  };
}

async function readAttachment(path: string): Promise<{ name: string; bytes: Uint8Array }> {
  const { maxAttachmentBytes } = await import("../../tools/attachments.ts");
  const refuse = (reason: string) =>
    badInput(`Cannot attach ${path}: ${reason}.`, phrase`${option("attach")} takes an image, a PDF or a text file.`);
  const unreadable = (error: unknown) =>
    Promise.reject(refuse(systemCode(error) === "ENOENT" ? "there is no such file" : messageOf(error)));
  const info = await stat(path).catch(unreadable);
  if (!info.isFile()) throw refuse("it is not a file");
  if (info.size > maxAttachmentBytes) throw refuse(`it is over ${formatBytes(maxAttachmentBytes)}`);
  return { name: basename(path), bytes: await readFile(path).catch(unreadable) };
}
