import type { Dispatcher } from "undici";

/** There is a dispatcher for each proxy, and one for no proxy, so that connections are reused between requests. */
const dispatchers = new Map<string | undefined, Dispatcher>();

/** `fetch` without Node's limit of 300 s on a silence, which a local model can pass. The caller sets its own. */
export function createFetch(proxy: URL | undefined): typeof globalThis.fetch {
  return async (input, init) => {
    // Undici is CommonJS, so in a bundle it has only a default export.
    const { Agent, ProxyAgent, fetch } = (await import("undici")).default;
    const noTimeouts = { headersTimeout: 0, bodyTimeout: 0 };
    const dispatcher =
      dispatchers.get(proxy?.href) ??
      (proxy ? new ProxyAgent({ ...noTimeouts, uri: proxy.href }) : new Agent(noTimeouts));
    dispatchers.set(proxy?.href, dispatcher);
    // The package and Node declare the same interface twice, in ways that the compiler tells apart.
    const send = fetch as unknown as (input: unknown, init: object) => Promise<Response>;
    // Following a redirect would hand a key in a custom header to whichever host it names.
    return send(input, { ...init, dispatcher, redirect: "manual" });
  };
}
