import type { CallToolResult, Tool } from "@modelcontextprotocol/client";
import { abortable } from "../../core/async/abort.ts";
import { messageOf } from "../../core/errors.ts";
import { printable, wellFormed } from "../../core/text/text.ts";
import { type CallContext, Connection } from "./connection.ts";
import type { ConnectOptions, McpServer } from "./server.ts";
import { fillVariables, hideVariables } from "./variables.ts";

interface Started {
  readonly connection: Connection;
  readonly tools: Promise<Tool[]>;
}

/** One server for the length of a run. It is started again whenever a call finds it dead. */
export class ReconnectingServer implements AsyncDisposable {
  readonly #name: string;
  readonly #server: McpServer;
  readonly #options: ConnectOptions;
  readonly #connections: Connection[] = [];
  #current: Started | undefined;
  #disposed = false;

  constructor(name: string, server: McpServer, options: ConnectOptions) {
    this.#name = name;
    this.#server = server;
    this.#options = options;
  }

  /** Throws the signal's reason, or else an error that says why the server cannot be reached. */
  async connect(signal: AbortSignal): Promise<{ connection: Connection; tools: Tool[] }> {
    try {
      signal.throwIfAborted();
      // Calls that come together share one start, so a stop ends only the wait for it.
      if (!this.#current?.connection.usable) this.#current = this.#start();
      const { connection, tools } = this.#current;
      return { connection, tools: await abortable(tools, signal) };
    } catch (error) {
      signal.throwIfAborted();
      throw new Error(`The MCP server '${this.#name}' could not be reached: ${this.#describe(error)}`);
    }
  }

  /** Throws only for a stop. A call that fails is never sent again, since it may have done its work. */
  async call(tool: Tool, args: Record<string, unknown>, context: CallContext): Promise<CallToolResult> {
    let connection: Connection | undefined;
    try {
      ({ connection } = await this.connect(context.signal));
      return await connection.call(tool, args, context);
    } catch (error) {
      context.signal.throwIfAborted();
      const text = connection
        ? `The MCP server '${this.#name}' failed: ${this.#describe(error)}\n\nThis call may have done none, some or all of its work. The next call connects afresh, so what the server held in memory may be gone.`
        : `${messageOf(error)}\n\nThis call was not made.`;
      return { isError: true, content: [{ type: "text", text }] };
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposed = true;
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }

  #start(): Started {
    if (this.#disposed) throw new Error("it has been shut down");
    const connection = new Connection(fillVariables(this.#server, this.#options.env), this.#options);
    this.#connections.push(connection);
    return { connection, tools: connection.open() };
  }

  #describe(error: unknown): string {
    const text = wellFormed(printable(hideVariables(messageOf(error), this.#server, this.#options.env)));
    return text.includes("\n") || text.endsWith(".") ? text : `${text}.`;
  }
}
