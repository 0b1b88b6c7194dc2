import { type CallToolResult, InsufficientScopeError, ProtocolError, type Tool } from "@modelcontextprotocol/client";
import { abortable } from "../../core/async/abort.ts";
import { messageOf } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { printable, wellFormed } from "../../core/text/text.ts";
import { shellWord } from "../../exec/shell-word.ts";
import { type CallContext, Connection, SessionEnded } from "./connection.ts";
import { isAboutAccess, wantsCredentials, wasTurnedAway } from "./failure.ts";
import { type ConnectOptions, hasOwnCredentials, type McpServer } from "./server.ts";
import { fillVariables, hideVariables } from "./variables.ts";

interface Started {
  readonly connection: Connection;
  readonly opened: Promise<void>;
}

/** One server for the length of a run. It is started again whenever a call finds it dead. */
export class ReconnectingServer implements AsyncDisposable {
  /** The tools as the server last listed them. A new list is a new array. */
  tools: readonly Tool[] = [];
  readonly #name: string;
  readonly #server: McpServer;
  readonly #options: ConnectOptions;
  readonly #connections: Connection[] = [];
  readonly #notices = new Set<string>();
  #current: Started | undefined;
  /** Asking which revision it speaks is harmless over HTTP, but some programs exit on any request before `initialize`. */
  #asksRevision: boolean;
  #disposed = false;

  constructor(name: string, server: McpServer, options: ConnectOptions) {
    this.#name = name;
    this.#server = server;
    this.#options = options;
    this.#asksRevision = "url" in server;
  }

  /** Connects for the first time, and gives the server's instructions. If that fails it gives a notice, and undefined. */
  async open(signal: AbortSignal): Promise<string | undefined> {
    try {
      return (await this.#connect(signal)).instructions;
    } catch (error) {
      // A program that speaks only the revisions from 2026 on refuses `initialize`.
      if (!this.#asksRevision && causeOf(error) instanceof ProtocolError) {
        this.#asksRevision = true;
        return this.open(signal);
      }
      await this[Symbol.asyncDispose]();
      if (!signal.aborted) this.#notify(this.#unreachable(error), error);
      return undefined;
    }
  }

  /** Lists the tools again if the server has said that they changed. If that fails, the old ones stay. */
  async refresh(signal: AbortSignal): Promise<void> {
    const connection = this.#current?.connection;
    if (!connection?.usable || !connection.hasNewTools) return;
    try {
      this.tools = await abortable(connection.listTools(), signal);
    } catch (error) {
      if (!signal.aborted)
        this.#notify(`The MCP server '${this.#name}' did not list its new tools: ${this.#describe(error)}`, error);
    }
  }

  /** Throws only for a stop. A call is sent again only if it met a session that had ended, and so did no work. */
  async call(
    tool: Tool,
    args: Record<string, unknown>,
    context: CallContext,
    isRepeat = false,
  ): Promise<CallToolResult> {
    let connection: Connection | undefined;
    try {
      connection = await this.#connect(context.signal);
      return await connection.call(tool, args, context);
    } catch (error) {
      context.signal.throwIfAborted();
      if (error instanceof SessionEnded && !isRepeat) return this.call(tool, args, context, true);
      if (isAboutAccess(causeOf(error))) this.#notify(this.#unreachable(error), error);
      const text =
        connection && !(error instanceof SessionEnded) && !wasTurnedAway(causeOf(error))
          ? `The MCP server '${this.#name}' failed: ${this.#describe(error)}\n\nThis call may have done none, some or all of its work. The next call connects afresh, so what the server held in memory may be gone.`
          : `${this.#unreachable(error)}\n\nThis call was not made.${wantsCredentials(causeOf(error)) ? " Only the user can sign in to the server." : ""}`;
      return { isError: true, content: [{ type: "text", text }] };
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }

  async #connect(signal: AbortSignal): Promise<Connection> {
    signal.throwIfAborted();
    // Calls that come together share one start, so a stop ends only the wait for it.
    if (!this.#current?.connection.usable) this.#current = this.#start();
    const { connection, opened } = this.#current;
    await abortable(opened, signal);
    return connection;
  }

  #start(): Started {
    if (this.#disposed) throw new Error("it has been shut down");
    const connection = new Connection(fillVariables(this.#server, this.#options.env), this.#options, {
      asksRevision: this.#asksRevision,
      onBadTool: (problem) => this.#notify(`The MCP server '${this.#name}' is used without ${this.#describe(problem)}`),
    });
    this.#connections.push(connection);
    const opened = connection.open().then((tools) => {
      this.tools = tools;
    });
    return { connection, opened };
  }

  /** Gives each notice once in a run, with the way out if `error` is about access. */
  #notify(text: string, error?: unknown): void {
    const notice = text + this.#adviceOn(causeOf(error));
    if (!this.#notices.has(notice)) this.#options.notify(notice);
    this.#notices.add(notice);
  }

  #adviceOn(cause: unknown): string {
    const server = this.#server;
    if (!("url" in server) || !isAboutAccess(cause)) return "";
    if (hasOwnCredentials(server) || !wantsCredentials(cause)) return " Check the credentials in its 'headers'.";
    const scope = cause instanceof InsufficientScopeError ? printable(cause.requiredScope ?? "") : "";
    return String(phrase` Sign in with: ${action("signInToMcp", shellWord(server.url), scope && shellWord(scope))}`);
  }

  #unreachable(error: unknown): string {
    return `The MCP server '${this.#name}' could not be reached: ${this.#describe(error)}`;
  }

  #describe(error: unknown): string {
    const text = wellFormed(printable(hideVariables(messageOf(error), this.#server, this.#options.env)));
    return text.includes("\n") || text.endsWith(".") ? text : `${text}.`;
  }
}

/** A connection's errors have the SDK's own as their cause. */
const causeOf = (error: unknown): unknown => (error instanceof Error ? error.cause : undefined);
