import { toFailure } from "../../core/errors.ts";
import type { RouteCall } from "./route.ts";

export interface StreamMessage<Frame extends { readonly type: string } = { readonly type: string }> {
  readonly frame: Frame;
  /** What a client that has had this frame sends as `Last-Event-ID`. */
  readonly id?: string;
}

export const eventStreamType = "text/event-stream";
const heartbeatMs = 15_000;
/** A reader that takes nothing for this many heartbeats is dropped. */
const maxMissedBeats = 4;

const heartbeat = { type: "session.heartbeat" };

const encode = (batch: readonly StreamMessage[]) =>
  Buffer.from(
    batch
      .map(({ frame, id }) => `event: ${frame.type}\ndata: ${JSON.stringify(frame)}\n${id ? `id: ${id}\n` : ""}\n`)
      .join(""),
  );

/**
 * The next batch is made only once the last has been read, so nothing piles up here. `id` is where the stream starts.
 */
export function eventStream(
  { server, hangUp, request }: Pick<RouteCall, "server" | "hangUp" | "request">,
  produce: (signal: AbortSignal) => AsyncGenerator<readonly StreamMessage[], void>,
  id?: string,
): Response {
  const headers = { "content-type": eventStreamType, "x-accel-buffering": "no" };
  // Nobody would ever read the body, or cancel it.
  if (request.method === "HEAD" || request.signal.aborted) return new Response(null, { headers });
  const ended = new AbortController();
  const batches = produce(ended.signal);
  let timer: NodeJS.Timeout | undefined;
  let missedBeats = 0;
  function end(): void {
    ended.abort();
    clearInterval(timer);
    server.stopping.removeEventListener("abort", end);
    batches.return().catch(() => {});
  }
  server.stopping.addEventListener("abort", end);

  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      controller.enqueue(encode([{ frame: heartbeat, id }]));
      timer = setInterval(() => {
        missedBeats = (controller.desiredSize ?? 0) > 0 ? 0 : missedBeats + 1;
        if (missedBeats === 0) controller.enqueue(encode([{ frame: heartbeat }]));
        if (missedBeats >= maxMissedBeats) hangUp();
      }, heartbeatMs);
    },
    async pull(controller) {
      missedBeats = 0;
      try {
        for (let next = await batches.next(); !next.done; next = await batches.next())
          if (next.value.length > 0) return controller.enqueue(encode(next.value));
      } catch (error) {
        // The client connects again, and continues from its last id.
        if (!ended.signal.aborted) server.scope.runtime.caller.notify(`A stream failed: ${toFailure(error).message}`);
      }
      end();
      controller.close();
    },
    cancel: end,
  });
  return new Response(body, { headers });
}
