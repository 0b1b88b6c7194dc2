import { setTimeout as sleep } from "node:timers/promises";
import { INTERNAL_ERROR, isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Secrets } from "../../core/secrets/masking.ts";
import { Bearer } from "./oauth/bearer.ts";
import { authorizationFetch } from "./oauth/fetch.ts";
import { LoginFile } from "./oauth/logins.ts";
import { type ConnectOptions, type HttpServer, hasOwnCredentials, httpAddress } from "./server.ts";

/** How long a server has to acknowledge the end of its session. */
const terminateTimeoutMs = 1000;

/** The `data` of the error that stands in for an answer that will never come. */
export const cutOff = Symbol("cut off");

type Send = StreamableHTTPClientTransport["send"];

export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #bearer: Bearer | undefined;
  #closing: Promise<void> | undefined;

  constructor(server: HttpServer, { fetchFor, logins }: ConnectOptions) {
    const address = httpAddress(server.url);
    const send = fetchFor?.(address) ?? fetch;
    const bearer =
      logins && !hasOwnCredentials(server)
        ? new Bearer(new LoginFile(logins, address), authorizationFetch({ fetchFor }))
        : undefined;
    super(address, { requestInit: { headers: { ...server.headers } }, fetch: bearer?.wrap(send) ?? send });
    this.#bearer = bearer;
  }

  /** The tokens of the server's sign-in. */
  get secrets(): Secrets {
    return this.#bearer?.secrets ?? Secrets.none;
  }

  /** The SDK leaves a call waiting for its time limit when the stream of its answer breaks. This fails it at once. */
  override send(...[message, options]: Parameters<Send>): Promise<void> {
    if (!isJSONRPCRequest(message) || message.method !== "tools/call") return super.send(message, options);
    const error = { code: INTERNAL_ERROR, message: "the connection was lost", data: cutOff };
    // Streams that did bring their answer end too. The client then drops this one, as it knows the id no longer.
    const onRequestStreamEnd = () => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }

  override close(): Promise<void> {
    this.#closing ??= Promise.race([
      this.terminateSession().catch(() => {}), // A server that is gone has no session to free.
      sleep(terminateTimeoutMs, undefined, { ref: false }),
    ]).then(() => super.close());
    return this.#closing;
  }
}
