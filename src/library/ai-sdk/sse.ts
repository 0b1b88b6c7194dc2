// The AI SDK's UI message stream, version 1. Its own encoder keeps a timer running for a response that nobody reads.
import type { UnderlyingSource } from "node:stream/web";
import type { RunStream } from "./run-stream.ts";

const headers = {
  "content-type": "text/event-stream",
  "cache-control": "no-cache, no-transform",
  "x-vercel-ai-ui-message-stream": "v1",
  "x-accel-buffering": "no",
};

/** Proxies close a connection that is silent for as long as a command may run. */
const keepAliveMs = 15_000;

/** A server may drop a response whose client has gone, and never cancel it. Reading ahead lets its stream end all the same. */
const readAhead = new ByteLengthQueuingStrategy({ highWaterMark: 4 * 1024 * 1024 });

export function respondWith(run: RunStream): Response {
  const batches = run.batches();
  let keepAlive: NodeJS.Timeout | undefined;
  const source: UnderlyingSource<Uint8Array> = {
    async pull(controller) {
      const send = (text: string) => controller.enqueue(Buffer.from(text));
      keepAlive = setInterval(send, keepAliveMs, ": keep-alive\n\n").unref();
      let next = await batches.next();
      while (next.value?.length === 0) next = await batches.next();
      clearInterval(keepAlive);
      if (!keepAlive) return;
      if (next.value) return send(next.value.map((chunk) => `data: ${JSON.stringify(chunk, readable)}\n\n`).join(""));
      send("data: [DONE]\n\n");
      controller.close();
    },
    cancel() {
      clearInterval(keepAlive);
      keepAlive = undefined;
      run[Symbol.dispose]();
    },
  };
  return new Response(new ReadableStream(source, readAhead), { headers });
}

/** The client gives up on a stream in which a call's arguments or output have one of these keys. */
const readable = (key: string, value: unknown) =>
  key === "__proto__" || (key === "constructor" && Object.hasOwn(Object(value), "prototype")) ? undefined : value;
