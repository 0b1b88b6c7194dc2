import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";

const path = "/callback";

/** Where a browser is sent at the end of a sign-in. It listens on loopback only. */
export class Callback implements Disposable {
  /** Only whoever saw our link knows this, so an answer without it is somebody else's. */
  readonly state = randomBytes(32).toString("base64url");
  /** The query of the first answer that has the state. */
  readonly answer: Promise<URLSearchParams>;
  readonly #server: Server;
  #resolve = (_: URLSearchParams) => {};

  private constructor() {
    this.answer = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    this.#server = createServer(({ url = "" }, response) => {
      const isOurs = this.receive(`http://127.0.0.1${url}`);
      response.writeHead(isOurs ? 200 : 400, { "content-type": "text/plain; charset=utf-8", connection: "close" });
      response.end(
        isOurs ? "You can close this page, and return to the terminal.\n" : "This is not Offshoot's sign-in.\n",
      );
    });
  }

  static async listen(port = 0): Promise<Callback> {
    const callback = new Callback();
    await once(callback.#server.listen(port, "127.0.0.1"), "listening");
    return callback;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}${path}`;
  }

  /** Takes the address that the browser was sent to. Returns whether it is the answer to this sign-in. */
  receive(address: string): boolean {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (url?.pathname !== path || url.searchParams.get("state") !== this.state) return false;
    this.#resolve(url.searchParams);
    return true;
  }

  [Symbol.dispose](): void {
    this.#server.close().closeAllConnections();
  }
}
