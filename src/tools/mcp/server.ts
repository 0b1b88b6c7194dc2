import type { Environment } from "../../core/environment.ts";

interface ServerTimeout {
  /** Seconds to wait for the server to connect, and for each call. A progress report restarts a call's wait. */
  readonly timeout?: number;
}

/** A program that we start, and speak to over its stdin and stdout. */
export interface StdioServer extends ServerTimeout {
  readonly command: string;
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
}

/** An endpoint that speaks streamable HTTP. */
export interface HttpServer extends ServerTimeout {
  readonly url: string;
  readonly headers?: Readonly<Record<string, string>>;
}

/** `${NAME}` in `args`, `env`, `url` and `headers` is filled in on connecting, so no secret need be written here. */
export type McpServer = StdioServer | HttpServer;

/** The folder, environment and network with which servers are reached. */
export interface ConnectOptions {
  /** Where programs run. */
  readonly cwd: string;
  readonly env: Environment;
  /** How to reach an address. By default Node's `fetch`, which uses no proxy and gives up on 300 s of silence. */
  readonly fetchFor?: (url: URL) => typeof fetch;
}
