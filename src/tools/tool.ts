import type { z } from "zod";
import type { Attachment } from "../core/entries.ts";
import type { SandboxAccess } from "../sandbox/access.ts";

export interface ToolContext {
  /** Aborted by a stop. */
  readonly signal: AbortSignal;
  /** The provider's id for the call. */
  readonly toolCallId: string;
  /** Unique to this call, and the same if it is run again after a crash. Letters and digits only. */
  readonly idempotencyKey: string;
  /** Throws in a tool that declares `files: "none"`. */
  readonly sandbox: SandboxAccess;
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
}

interface ToolBase<Schema extends z.ZodType> {
  readonly name: string;
  readonly description: string;
  readonly schema: Schema;
  /** `safe`: it may be run again when a crash left it without a result. Otherwise it never is. */
  readonly replay?: "safe";
  /**
   * What it does to the sandbox. `writes`: it changes only the paths that it gives to `willWrite`. `any`: it may
   * change anything. Both run one at a time under the sandbox's lock; the others run side by side.
   */
  readonly files: "none" | "reads" | "writes" | "any";
}

export interface HandledTool<Schema extends z.ZodType = z.ZodType> extends ToolBase<Schema> {
  /** What it throws becomes an error result, with the error's message as its text. */
  handler(args: z.output<Schema>, context: ToolContext): Promise<string | ToolOutput>;
  readonly question?: undefined;
}

export interface QuestionTool<Schema extends z.ZodType = z.ZodType> extends ToolBase<Schema> {
  /** The call is put to a person, and their answer is its result. */
  question(args: z.output<Schema>): string;
  readonly handler?: undefined;
}

/** `if (tool.question)` tells the two apart. */
export type Tool<Schema extends z.ZodType = z.ZodType> = HandledTool<Schema> | QuestionTool<Schema>;

/** Infers the handler's arguments from the schema. */
export const defineTool = <Schema extends z.ZodType>(tool: HandledTool<Schema>): HandledTool<Schema> => tool;
