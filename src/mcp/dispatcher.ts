// One client's dealings with Offshoot: its store and its seat, and the order of its calls.

import type { CallToolResult, ContentBlock } from "@modelcontextprotocol/server";
import type { RuntimeOptions } from "../app/open-runtime.ts";
import { Scope } from "../app/scope.ts";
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
import { cannotWork, instructions, refusal, whereaboutsOf } from "./wording.ts";

export interface ServerOptions extends ServerChoices {
  readonly allowMerge?: boolean;
}

type Seated = Pick<McpContext, "scope" | "runtime" | "seat">;
type Request = Pick<McpContext, "client" | "signal" | "onOutput">;

export class McpDispatcher implements AsyncDisposable {
  readonly #where: RuntimeOptions;
  readonly #options: ServerOptions;
  #seated: Promise<Seated> | undefined;
  #lastInLine: Promise<unknown> = Promise.resolve();
  /** The client has yet to learn which branch it is on. */
  #owesInstructions = true;

  constructor(where: RuntimeOptions, options: ServerOptions) {
    this.#where = where;
    this.#options = options;
  }

  /** Never rejects: a server that cannot work must still answer, or nobody would learn why. */
  async instructions(): Promise<string> {
    try {
      const { runtime, seat } = await this.#sitDown();
      const where = await whereaboutsOf(runtime, await seat.session());
      this.#owesInstructions = false;
      return instructions(where, { resumed: seat.resumed, allowMerge: this.#options.allowMerge ?? false });
    } catch (error) {
      this.#where.notify?.(toFailure(error).message);
      return cannotWork(failureOf(error));
    }
  }

  call(tool: McpTool, args: unknown, request: Request): Promise<CallToolResult> {
    if (tool.isAside) return this.#answer(tool, args, request);
    const answering = this.#lastInLine.then(() => this.#answer(tool, args, request));
    this.#lastInLine = answering;
    return answering;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#lastInLine;
    const seated = await this.#seated?.catch(() => undefined);
    try {
      await seated?.seat[Symbol.asyncDispose]();
    } finally {
      await seated?.scope.close();
    }
  }

  /** After a failure the next call tries again, since a person may have mended the cause. */
  #sitDown(): Promise<Seated> {
    this.#seated ??= takeSeat(this.#where, this.#options).catch((error: unknown) => {
      this.#seated = undefined;
      throw error;
    });
    return this.#seated;
  }

  async #answer(tool: McpTool, args: unknown, request: Request): Promise<CallToolResult> {
    try {
      request.signal.throwIfAborted();
      const seated = await this.#sitDown();
      return await seated.scope.run(async () => {
        const reply = await replyOf(tool, args, { ...seated, ...request, session: await seated.seat.session() });
        // The answer to a call that was cancelled is not sent, and would take the news with it.
        const news = tool.isAside || request.signal.aborted ? [] : await this.#news(seated.seat);
        return resultOf(seated, reply, news);
      });
    } catch (error) {
      return { isError: true, content: [{ type: "text", text: refusal(failureOf(error)) }] };
    }
  }

  async #news(seat: McpSession): Promise<string[]> {
    const late = this.#owesInstructions ? [fromOffshoot(await this.instructions())] : [];
    return [...late, ...(await seat.news())];
  }
}

async function takeSeat(where: RuntimeOptions, choices: ServerChoices): Promise<Seated> {
  const scope = await Scope.open(where);
  try {
    return { scope, runtime: scope.runtime, seat: await McpSession.open(scope.runtime, choices) };
  } catch (error) {
    await scope.close();
    throw error;
  }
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

async function resultOf({ runtime }: Seated, reply: McpReply, news: readonly string[]): Promise<CallToolResult> {
  const { text, isError = false, attachments = [], data } = reply;
  const blockOf = async ({ name, mediaType: mimeType, blob }: Attachment): Promise<ContentBlock> => {
    const bytes = Buffer.from(await readBlob(runtime.store.db, blob)).toString("base64");
    if (mimeType.startsWith("image/")) return { type: "image", mimeType, data: bytes };
    return { type: "resource", resource: { uri: `offshoot:${encodeURIComponent(name)}`, mimeType, blob: bytes } };
  };
  const content: ContentBlock[] = [
    { type: "text", text },
    ...(await Promise.all(attachments.map(blockOf))),
    ...news.map((each) => ({ type: "text", text: each }) as const),
  ];
  return { isError, content, structuredContent: data && { ...data, ...(news.length > 0 && { news }) } };
}
