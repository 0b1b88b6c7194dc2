import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import type { RuntimeOptions } from "../app/open-runtime.ts";
import { Scope } from "../app/scope.ts";
import { disposeOnError } from "../core/async/scope-stack.ts";
import { Serial } from "../core/async/serial.ts";
import { withCaller } from "../core/caller.ts";
import type { Attachment } from "../core/entries.ts";
import { failureFor, toFailure } from "../core/errors.ts";
import { fromOffshoot } from "../core/repair/wording.ts";
import { secretsOf } from "../sandbox/secrets/tracker.ts";
import type { ServerChoices } from "../sessions/mcp/claim.ts";
import { McpSession } from "../sessions/mcp/session.ts";
import { readBlob } from "../store/files/blobs.ts";
import { mcpWording } from "./hints.ts";
import type { McpContext, McpReply, McpTool } from "./tool.ts";
import { branchInfoOf, cannotWork, instructions, refusal } from "./wording.ts";

export interface ServerOptions extends ServerChoices {
  readonly allowMerge?: boolean;
}

/** No client cuts a result of this length. */
const shortResultChars = 2000;

type Opened = Pick<McpContext, "scope" | "runtime" | "mcpSession">;
type Request = Pick<McpContext, "client" | "signal" | "onOutput">;

/** Runs one client's tool calls, in order, on the store and the session that it opens for that client. */
export class McpDispatcher implements AsyncDisposable {
  readonly #where: RuntimeOptions;
  readonly #options: ServerOptions;
  #opened: Promise<Opened> | undefined;
  readonly #calls = new Serial();
  /** True until the client has been told which branch it is on. */
  #needsInstructions = true;

  constructor(where: RuntimeOptions, options: ServerOptions) {
    this.#where = where;
    this.#options = options;
  }

  /** Never rejects: a server that cannot work must still answer, or nobody would learn why. */
  async instructions(): Promise<string> {
    try {
      const { runtime, mcpSession } = await this.#open();
      const where = await branchInfoOf(runtime, await mcpSession.session());
      this.#needsInstructions = false;
      return instructions(where, { resumed: mcpSession.resumed, allowMerge: this.#options.allowMerge ?? false });
    } catch (error) {
      this.#where.notify?.(toFailure(error).message);
      return cannotWork(failureOf(error));
    }
  }

  call(tool: McpTool, args: unknown, request: Request): Promise<CallToolResult> {
    if (tool.isConcurrent) return this.#answer(tool, args, request);
    return this.#calls.run(() => this.#answer(tool, args, request));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#calls.idle;
    const opened = await this.#opened?.catch(() => undefined);
    await using _scope = opened?.scope;
    await using _session = opened?.mcpSession;
  }

  /** After a failure the next call tries again, since a person may have fixed the cause. */
  #open(): Promise<Opened> {
    this.#opened ??= openSession(this.#where, this.#options).catch((error: unknown) => {
      this.#opened = undefined;
      throw error;
    });
    return this.#opened;
  }

  async #answer(tool: McpTool, args: unknown, request: Request): Promise<CallToolResult> {
    try {
      request.signal.throwIfAborted();
      const opened = await this.#open();
      return await opened.scope.run(async () => {
        const reply = await replyOf(tool, args, { ...opened, ...request, session: await opened.mcpSession.session() });
        // The answer to a cancelled call is not sent, so notices that were added to it would be lost.
        const notices = tool.isConcurrent || request.signal.aborted ? [] : await this.#notices(opened.mcpSession);
        return resultOf(opened, reply, notices);
      });
    } catch (error) {
      return { isError: true, content: [{ type: "text", text: refusal(failureOf(error)) }] };
    }
  }

  async #notices(mcpSession: McpSession): Promise<string[]> {
    const late = this.#needsInstructions ? [fromOffshoot(await this.instructions())] : [];
    return [...late, ...(await mcpSession.takeNotices())];
  }
}

async function openSession(where: RuntimeOptions, choices: ServerChoices): Promise<Opened> {
  const scope = await Scope.open(where);
  const mcpSession = await disposeOnError(scope, () => McpSession.open(scope.runtime, choices));
  return { scope, runtime: scope.runtime, mcpSession };
}

const failureOf = (error: unknown, session?: string) => failureFor({ wording: mcpWording(session) }, toFailure(error));

async function replyOf(tool: McpTool, args: unknown, context: McpContext): Promise<McpReply> {
  try {
    const secrets = await secretsOf(context.runtime, context.session.sandboxId);
    const runtime = withCaller(context.runtime, { wording: mcpWording(context.session.name) });
    const reply = await tool.run(args, { ...context, runtime });
    const { text, data, ...rest }: McpReply = typeof reply === "string" ? { text: reply } : reply;
    return { ...rest, text: secrets.mask(text), data: secrets.maskJson(data) };
  } catch (error) {
    return { isError: true, text: refusal(failureOf(error, context.session.name)) };
  }
}

async function resultOf({ runtime }: Opened, reply: McpReply, notices: readonly string[]): Promise<CallToolResult> {
  const { text, isError = false, attachments = [], data } = reply;
  const blockOf = async ({ name, mediaType: mimeType, blob }: Attachment): Promise<ContentBlock> => {
    const bytes = Buffer.from(await readBlob(runtime.store.db, blob)).toString("base64");
    if (mimeType.startsWith("image/")) return { type: "image", mimeType, data: bytes };
    return { type: "resource", resource: { uri: `offshoot:${encodeURIComponent(name)}`, mimeType, blob: bytes } };
  };
  const own: ContentBlock[] = [{ type: "text", text }, ...(await Promise.all(attachments.map(blockOf)))];
  const news = notices.map((each) => ({ type: "text", text: each }) as const);
  // A notice is given only once, and a client that cuts a long result keeps its start.
  const content = text.length > shortResultChars ? [...news, ...own] : [...own, ...news];
  return { isError, content, structuredContent: data && { ...(notices.length > 0 && { news: notices }), ...data } };
}
