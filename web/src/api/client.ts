import { createClient } from "offshoot/client";
import { createSignal } from "../ui/signal.ts";
import { askIfBlocked } from "./blocked.ts";
import { tokenHeader } from "./token.ts";

/** Set by the first 401, whichever request meets it. */
export const signedOut = createSignal(false);

const request: typeof fetch = async (input, init) => {
  const response = await fetch(input, { ...init, headers: { ...init?.headers, ...tokenHeader() } });
  if (response.status === 401) signedOut.set(true);
  const again = await askIfBlocked(init, response);
  return again ? request(input, again) : response;
};

export const client = createClient({ fetch: request });

export const clientWithKey = (idempotencyKey: string) => createClient({ fetch: request, idempotencyKey });
