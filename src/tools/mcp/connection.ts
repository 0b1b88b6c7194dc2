import {
  type CallToolResult,
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  type Tool,
} from "@modelcontextprotocol/client";
import { abortable } from "../../core/async/abort.ts";
import { longestTimerMs, TimeLimit } from "../../core/async/time-limit.ts";
import { messageOf } from "../../core/errors.ts";
import { clip, firstLine, plural } from "../../core/text/text.ts";
import type { Program } from "../../exec/program.ts";
import { version } from "../../package.ts";
import type { ToolContext } from "../tool.ts";
import { cutOff, HttpTransport } from "./http.ts";
import type { ConnectOptions, McpServer } from "./server.ts";
import { ProcessTransport } from "./stdio.ts";

export const defaultTimeoutSeconds = 60;
export const maxTimeoutSeconds = 24 * 3600;
/** Progress reports keep a call alive for this long at most, or for the server's `timeout` if that is longer. */
const maxProgressSeconds = 3600;
const maxReasonChars = 2000;

export type CallContext = Pick<ToolContext, "signal" | "onOutput">;

/** One connection to a server: a process, or an HTTP session. */
export class Connection {
  readonly #transport: ProcessTransport | HttpTransport;
  /** The server's process, unless it is reached over HTTP. */
  readonly #program: Program | undefined;
  readonly #client: Client;
  readonly #timeoutMs: number;
  readonly #closed = new AbortController();
  #calls = 0;
  #broken = false;

  constructor(server: McpServer, place: ConnectOptions) {
    this.#timeoutMs = Math.min(server.timeout ?? defaultTimeoutSeconds, maxTimeoutSeconds) * 1000;
    this.#transport = "url" in server ? new HttpTransport(server, place) : new ProcessTransport(server, place);
    if (this.#transport instanceof ProcessTransport) this.#program = this.#transport.program;
    // Asking which revision it speaks is harmless over HTTP, but some programs exit on any request before `initialize`.
    const mode = "url" in server ? "auto" : "legacy";
    this.#client = new Client({ name: "offshoot", version }, { versionNegotiation: { mode } });
  }

  get usable(): boolean {
    return !this.#broken && this.#program?.death === undefined && !this.#closed.signal.aborted;
  }

  get instructions(): string {
    return this.#client.getInstructions() ?? "";
  }

  /** Connects, and returns the server's tools. One time limit covers the handshake and every page of the list. */
  async open(): Promise<Tool[]> {
    const options = { timeout: longestTimerMs };
    const handshake = async () => {
      await this.#client.connect(this.#transport, options);
      // Asked for the tools of a server that has none, the SDK prints a remark to stdout.
      return this.#client.getServerCapabilities()?.tools
        ? (await this.#client.listTools(undefined, options)).tools
        : [];
    };
    using _ = new TimeLimit(this.#timeoutMs, () => this.#closed.abort(timedOut()));
    try {
      return await abortable(handshake(), this.#closed.signal);
    } catch (error) {
      await this.close();
      throw new Error(this.#explain(error));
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
      throw new Error(this.#explain(error));
    } finally {
      if (--this.#calls === 0 && this.#broken) await this.close();
    }
  }

  close(): Promise<void> {
    this.#closed.abort(new SdkError(SdkErrorCode.ConnectionClosed, "Connection closed"));
    return this.#transport.close();
  }

  #explain(error: unknown): string {
    const child = this.#program;
    const reason = clip(child?.death ?? reasonOf(error, this.#timeoutMs), maxReasonChars).replace(/\.$/, "");
    return child?.stderrTail ? `${reason}. The last that it printed:\n${child.stderrTail}` : `${reason}.`;
  }
}

const timedOut = (data?: object) => new SdkError(SdkErrorCode.RequestTimeout, "Request timed out", data);

const wasAnswered = (error: unknown): boolean =>
  error instanceof ProtocolError
    ? error.data !== cutOff
    : error instanceof SdkError && error.code === SdkErrorCode.InvalidResult;

function reasonOf(error: unknown, timeoutMs: number): string {
  if (error instanceof SdkHttpError) {
    const hint = error.status === 401 || error.status === 403 ? ". Check the credentials in its 'headers'" : "";
    return `it answered HTTP ${error.status} ${error.statusText ?? ""}`.trim() + hint;
  }
  if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) {
    const tooLong = typeof error.data === "object" && error.data !== null && "maxTotalTimeout" in error.data;
    return tooLong
      ? "it kept reporting progress, but did not finish"
      : `it gave no answer in ${plural(timeoutMs / 1000, "second")}`;
  }
  if (error instanceof SdkError && error.code === SdkErrorCode.ConnectionClosed) return "the connection was closed";
  // `fetch` says only that it failed; why is in its cause.
  if (error instanceof Error && error.cause instanceof Error && error.cause.message)
    return reasonOf(error.cause, timeoutMs);
  return firstLine(messageOf(error));
}
