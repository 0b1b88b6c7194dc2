import type { Scope } from "../app/scope.ts";
import type { Attachment } from "../core/entries.ts";
import type { Infer, Schema } from "../core/schema.ts";
import type { McpSession } from "../sessions/mcp/session.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";

export interface McpContext {
  readonly scope: Scope;
  /** The caller's `cwd` is the folder that the server was started from. */
  readonly runtime: Runtime;
  readonly mcpSession: McpSession;
  /** The server's session, as it is now. */
  readonly session: SessionRecord;
  /** The name that the client gives itself. */
  readonly client: string;
  /** Aborted when the client cancels the call, or goes away. */
  readonly signal: AbortSignal;
  /** Passes output on as progress. */
  onOutput(text: string): void;
}

export interface McpReply {
  readonly text: string;
  readonly isError?: boolean;
  readonly attachments?: readonly Attachment[];
  /** The result's `structuredContent`. Some clients show a model only that, so it must say all that `text` does. */
  readonly data?: Record<string, unknown>;
}

export interface McpTool<Arguments extends Schema = Schema> {
  readonly name: string;
  readonly description: string;
  readonly schema: Arguments;
  readonly outputSchema?: Schema;
  /** An `adds` tool changes something and loses nothing. An `overwrites` tool may replace or delete. */
  readonly effect: "reads" | "adds" | "overwrites";
  /** The tool can reach beyond the repository and the store. */
  readonly isOpenWorld?: true;
  /** The tool does not touch the server's own session, so it need not wait for the calls before it. */
  readonly isConcurrent?: true;
  /** An error that this throws becomes an error result, with the message and the hint. */
  run(args: Infer<Arguments>, context: McpContext): Promise<string | McpReply>;
}

/** Infers the arguments of `run` from the schema. */
export const defineMcpTool = <Arguments extends Schema>(tool: McpTool<Arguments>): McpTool<Arguments> => tool;
