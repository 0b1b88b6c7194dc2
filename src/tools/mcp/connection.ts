import {
  type CallToolResult,
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { abortable } from "../../core/async/abort.ts";
import { longestTimerMs, TimeLimit } from "../../core/async/time-limit.ts";
import { messageOf } from "../../core/errors.ts";
import { Secrets } from "../../core/secrets/masking.ts";
import { clip } from "../../core/text/text.ts";
import type { Program } from "../../exec/program.ts";
import { version } from "../../package.ts";
import type { ToolContext } from "../tool.ts";
import { reasonOf, saysSessionEnded, timedOut } from "./failure.ts";
import { cutOff, HttpTransport } from "./http.ts";
import type { ConnectOptions, McpServer } from "./server.ts";
import { ProcessTransport } from "./stdio.ts";
import { withUsableTools } from "./tool-list.ts";

export const defaultTimeoutSeconds = 60;
export const maxTimeoutSeconds = 24 * 3600;
/** Progress reports keep a call alive for this long at most, or for the server's `timeout` if that is longer. */
const maxProgressSeconds = 3600;
const maxReasonChars = 2000;
/** How long a server has to accept a subscription. Without one its tools still work. */
const subscribeTimeoutMs = 5000;

export type CallContext = Pick<ToolContext, "signal" | "onOutput">;

interface ConnectionOptions {
  /** Ask which revisions of the protocol the server speaks, in place of starting with `initialize`. */
  readonly asksRevision: boolean;
  onBadTool(problem: string): void;
}

/** The server no longer knows the HTTP session, so it has not run the call. */
export class SessionEnded extends Error {}

/** One connection to a server: a process, or an HTTP session. */
export class Connection {
  /** The server has said that its tools changed, since they were last asked for. */
  hasNewTools = false;
  readonly #transport: ProcessTransport | HttpTransport;
  /** The server's process, unless it is reached over HTTP. */
  readonly #program: Program | undefined;
  readonly #client: Client;
  readonly #timeoutMs: number;
  readonly #onBadTool: ConnectionOptions["onBadTool"];
  readonly #closed = new AbortController();
  #calls = 0;
  #broken = false;

  constructor(server: McpServer, place: ConnectOptions, { asksRevision, onBadTool }: ConnectionOptions) {
    this.#timeoutMs = Math.min(server.timeout ?? defaultTimeoutSeconds, maxTimeoutSeconds) * 1000;
    this.#transport = "url" in server ? new HttpTransport(server, place) : new ProcessTransport(server, place);
    if (this.#transport instanceof ProcessTransport) this.#program = this.#transport.program;
    this.#onBadTool = onBadTool;
    const versionNegotiation = { mode: asksRevision ? "auto" : "legacy" } as const;
    // With no logger of ours, the SDK would print its remarks into the middle of a run.
    this.#client = new Client({ name: "offshoot", version }, { versionNegotiation, logger: {} });
    this.#client.setNotificationHandler("notifications/tools/list_changed", () => {
      this.hasNewTools = true;
    });
  }

  get usable(): boolean {
    return !this.#broken && this.#program?.death === undefined && !this.#closed.signal.aborted;
  }

  get instructions(): string {
    return this.#secrets.mask(this.#client.getInstructions() ?? "");
  }

  /** Connects, and returns the server's tools. One time limit covers the handshake and every page of the list. */
  async open(): Promise<Tool[]> {
    using _ = new TimeLimit(this.#timeoutMs, () => this.#closed.abort(timedOut()));
    try {
      const listing = this.#handshake().then(() => this.#list());
      return await abortable(listing, this.#closed.signal);
    } catch (cause) {
      await this.close();
      throw new Error(this.#explain(cause), { cause });
    }
  }

  async listTools(): Promise<Tool[]> {
    const late = new AbortController();
    using _ = new TimeLimit(this.#timeoutMs, () => late.abort(timedOut()));
    try {
      return await this.#list(late.signal);
    } catch (cause) {
      throw new Error(this.#explain(cause), { cause });
    }
  }

  /** Throws if the call is stopped or gets no answer. Any answer from the server, even a refusal, is a result. */
  async call(tool: Tool, args: Record<string, unknown>, { signal, onOutput }: CallContext): Promise<CallToolResult> {
    this.#calls++;
    // The SDK's own time limits would count the time for which this process was suspended.
    const late = new AbortController();
    const maxTotalTimeout = Math.max(this.#timeoutMs, maxProgressSeconds * 1000);
    using silence = new TimeLimit(this.#timeoutMs, () => late.abort(timedOut()));
    using _ = new TimeLimit(maxTotalTimeout, () => late.abort(timedOut({ maxTotalTimeout })));
    try {
      return await this.#client.callTool(
        { name: tool.name, arguments: args },
        {
          signal: AbortSignal.any([signal, late.signal]),
          timeout: longestTimerMs,
          onprogress: ({ message }) => {
            silence.restart();
            if (message) onOutput(`${message}\n`);
          },
          // The work is done by then, and a model can read a result that strays from its schema.
          toolDefinition: { ...tool, outputSchema: undefined },
        },
      );
    } catch (error) {
      signal.throwIfAborted();
      if (wasAnswered(error)) return { isError: true, content: [{ type: "text", text: messageOf(error) }] };
      this.#broken = true;
      // A hung process must not keep changing files. Over HTTP, the calls beside this one may still be answered.
      if (this.#program) await this.close();
      const hasEnded = "sessionId" in this.#transport && this.#transport.sessionId && saysSessionEnded(error);
      throw new (hasEnded ? SessionEnded : Error)(this.#explain(error), { cause: error });
    } finally {
      if (--this.#calls === 0 && this.#broken) await this.close();
    }
  }

  close(): Promise<void> {
    this.#closed.abort(new SdkError(SdkErrorCode.ConnectionClosed, "Connection closed"));
    return this.#transport.close();
  }

  get #secrets(): Secrets {
    return this.#transport instanceof HttpTransport ? this.#transport.secrets : Secrets.none;
  }

  async #handshake(): Promise<void> {
    const transport: Transport = this.#transport;
    await this.#client.connect(transport, { timeout: longestTimerMs });
    const { onmessage } = transport;
    transport.onmessage = (message, extra) =>
      onmessage?.(withUsableTools(this.#secrets.maskJson(message), this.#onBadTool), extra);
    // From 2026 on, a server tells of changes only to a client that has subscribed.
    if (this.#client.getProtocolEra() === "modern" && this.#client.getServerCapabilities()?.tools?.listChanged)
      await this.#client.listen({ toolsListChanged: true }, { timeout: subscribeTimeoutMs }).catch(() => {});
  }

  async #list(signal?: AbortSignal): Promise<Tool[]> {
    this.hasNewTools = false;
    return (await this.#client.listTools(undefined, { signal, timeout: longestTimerMs, cacheMode: "bypass" })).tools;
  }

  #explain(error: unknown): string {
    const child = this.#program;
    const reason = clip(child?.death ?? this.#secrets.mask(reasonOf(error, this.#timeoutMs)), maxReasonChars).replace(
      /\.$/,
      "",
    );
    return child?.stderrTail ? `${reason}. The last that it printed:\n${child.stderrTail}` : `${reason}.`;
  }
}

const wasAnswered = (error: unknown): boolean =>
  error instanceof ProtocolError
    ? error.data !== cutOff
    : error instanceof SdkError && error.code === SdkErrorCode.InvalidResult;
