import type { Attachment, Entry, QuestionBody } from "../core/entries.ts";
import type { FileChanges } from "../core/file-changes.ts";
import type { Infer, Schema } from "../core/schema.ts";
import type { Secrets } from "../core/secrets/masking.ts";
import type { Usage } from "../core/usage.ts";
import type { SandboxAccess } from "../sandbox/access.ts";

/** What is known of a call before it is approved. */
export interface CallContext {
  /** The provider's id for the call. */
  readonly toolCallId: string;
  /** The thread. Its last reply has the call. */
  readonly entries: readonly Entry[];
  readonly runContext?: unknown;
}

export interface ToolContext extends CallContext {
  /** Aborted by a stop. */
  readonly signal: AbortSignal;
  /** A key of letters and digits that is unique to this call, and the same if the call is run again after a crash. */
  readonly idempotencyKey: string;
  readonly sessionId: string;
  readonly metadata: Readonly<Record<string, unknown>>;
  /** False in a session with no files, and for a tool that declares `files: "none"`. */
  readonly hasSandbox: boolean;
  /** Throws unless `hasSandbox`. */
  readonly sandbox: SandboxAccess;
  /** The result is always masked. A tool that cuts text masks it first, since a cut could leave part of a secret. */
  readonly secrets: Secrets;
  /** Shows output to whoever is watching, as it comes. It is not stored. */
  onOutput(text: string): void;
  /** Stores an image or a PDF for the result, shrunk if need be. Throws if it is neither, or too large. */
  attach(name: string, bytes: Uint8Array): Promise<Attachment>;
}

export interface ToolOutput {
  readonly text: string;
  readonly isError?: boolean;
  readonly attachments?: readonly Attachment[];
  /** Keep the log of the command that ran under `idempotencyKey`, because `text` holds only part of it. */
  readonly keepLog?: boolean;
  /** Data for the calling program, which the model never sees. It is stored as JSON. */
  readonly data?: unknown;
  readonly dataIsOutput?: true;
  /** What a subagent spent, and the files that it changed in our sandbox. */
  readonly usage?: Usage;
  readonly changes?: FileChanges;
  /** Set when there is no result yet: a subagent waits for an answer to `text`. The call is made again afterwards. */
  readonly waitsOn?: Pick<QuestionBody, "wants" | "target" | "from">;
}

interface ToolBase<Arguments extends Schema> {
  readonly name: string;
  readonly description: string;
  readonly schema: Arguments;
  /** With `safe`, a call that a crash left without a result is run again. Otherwise a call never runs twice. */
  readonly replay?: "safe";
  /**
   * What the tool does to the sandbox. `writes`: it changes only the paths that it gives to `willWrite`. `any`: it may
   * change anything. Both run one at a time under the sandbox's lock; the others run side by side.
   */
  readonly files: "none" | "reads" | "writes" | "any";
  /** Offers the tool in a session with no files too. Without this, only tools whose `files` is `none` are offered. */
  readonly worksWithoutFiles?: true;
}

export interface HandledTool<Arguments extends Schema = Schema> extends ToolBase<Arguments> {
  /** What the handler throws becomes an error result, with the error's message as its text. */
  handler(args: Infer<Arguments>, context: ToolContext): Promise<string | ToolOutput>;
  /** Whether this call waits for a person, though the agent's `approve` does not name the tool. */
  needsApproval?(args: Infer<Arguments>, call: CallContext): Promise<boolean>;
  readonly question?: undefined;
}

export interface QuestionTool<Arguments extends Schema = Schema> extends ToolBase<Arguments> {
  /** The call is put to a person, and their answer is its result. */
  question(args: Infer<Arguments>): string;
  readonly handler?: undefined;
}

/** `if (tool.question)` tells the two apart. */
export type Tool<Arguments extends Schema = Schema> = HandledTool<Arguments> | QuestionTool<Arguments>;

/** Infers the handler's arguments from the schema. */
export const defineTool = <Arguments extends Schema>(tool: HandledTool<Arguments>): HandledTool<Arguments> => tool;
