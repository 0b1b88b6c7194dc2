import { setTimeout as sleep } from "node:timers/promises";
import { INTERNAL_ERROR, isJSONRPCRequest, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import type { ConnectOptions, HttpServer } from "./server.ts";

/** How long a server has to acknowledge the end of its session. */
const terminateTimeoutMs = 1000;

/** The `data` of the error that stands in for an answer that will never come. */
export const cutOff = Symbol("cut off");

type Send = StreamableHTTPClientTransport["send"];

export class HttpTransport extends StreamableHTTPClientTransport {
  #closing: Promise<void> | undefined;

  constructor({ url, headers }: HttpServer, { fetchFor }: ConnectOptions) {
    if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) throw new Error("its 'url' is not an http or https address");
    const address = new URL(url);
    super(address, { requestInit: { headers: { ...headers } }, fetch: fetchFor?.(address) });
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
