import type { FetchLike } from "@modelcontextprotocol/client";
import type { ConnectOptions } from "../server.ts";

const timeoutMs = 30_000;

/**
 * How authorization servers are reached. It sends none of the MCP server's headers, and no stop aborts it, since an
 * answer that was dropped could hold the only refresh token that still works.
 */
export const authorizationFetch =
  ({ fetchFor }: Pick<ConnectOptions, "fetchFor">): FetchLike =>
  async (url, init) => {
    const send = fetchFor?.(new URL(url)) ?? fetch;
    const response = await send(url, { ...init, signal: AbortSignal.timeout(timeoutMs) });
    // The SDK reads an OAuth error only from Node's own `Response`, which that of the undici package is not.
    const { status, statusText, headers } = response;
    return new Response((await response.text()) || null, { status, statusText, headers: [...headers] });
  };
