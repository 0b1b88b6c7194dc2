import { createClient } from "offshoot/client";
import { createSignal } from "../ui/signal.ts";

/** Set by the first 401, whichever request meets it. */
export const signedOut = createSignal(false);

export const client = createClient({
  async fetch(input, init) {
    const response = await fetch(input, init);
    if (response.status === 401) signedOut.set(true);
    return response;
  },
});
