import type { Environment } from "../../core/environment.ts";
import type { LoginHost } from "./oauth/logins.ts";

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

/** `${NAME}` in `command`, `args`, `env`, `url` and `headers` is filled in on connecting, so no secret need be written here. */
export type McpServer = StdioServer | HttpServer;

/** The folder, environment and network with which servers are reached. */
export interface ConnectOptions {
  /** Where programs run. */
  readonly cwd: string;
  readonly env: Environment;
  /** How to reach an address. By default Node's `fetch`, which uses no proxy and gives up on 300 s of silence. */
  readonly fetchFor?: (url: URL) => typeof fetch;
  /** Where sign-ins are kept. Without it, none is used. */
  readonly logins?: LoginHost;
  notify(text: string): void;
}

export function httpAddress(url: string): URL {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Error("its 'url' is not an http or https address");
  return new URL(url);
}

/** A server that is given an `Authorization` header is never sent the token of a sign-in. */
export const hasOwnCredentials = ({ headers = {} }: HttpServer): boolean =>
  Object.keys(headers).some((name) => name.toLowerCase() === "authorization");
