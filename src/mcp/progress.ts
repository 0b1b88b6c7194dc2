import type { ServerContext } from "@modelcontextprotocol/server";
import { clip, printable } from "../core/text/text.ts";

const everyMs = 1000;

/** Sends the last line of output as progress, if the client asked for that. Many clients time out without it. */
export function reportProgress({ mcpReq }: ServerContext): { onOutput(text: string): void } & Disposable {
  const progressToken = mcpReq._meta?.progressToken;
  if (progressToken === undefined) return { onOutput() {}, [Symbol.dispose]() {} };
  let progress = 0;
  let message: string | undefined;
  const send = () => {
    const params = { progressToken, progress: ++progress, message };
    // A client that has gone cancels the call by itself.
    if (!mcpReq.signal.aborted) mcpReq.notify({ method: "notifications/progress", params }).catch(() => {});
  };
  const timer = setInterval(send, everyMs);
  return {
    onOutput(text) {
      const isFirst = message === undefined;
      const lines = text.trimEnd().split(/[\r\n]/);
      const line = lines.at(-1);
      if (!line) return;
      message = clip(printable(line), 200);
      if (isFirst) send();
    },
    [Symbol.dispose]: () => clearInterval(timer),
  };
}
