/** Gives a line of an event stream back as it is, or gives what should stand in its place. */
export type MendLine = (line: string) => string;

/** A `fetch` whose event streams are mended before an adapter reads them. Each stream gets a mender of its own. */
export function mendingStreams(fetch: typeof globalThis.fetch, newMender: () => MendLine): typeof globalThis.fetch {
  return async (input, init) => {
    const response = await fetch(input, init);
    if (!response.ok || !response.body) return response;
    const mend = newMender();
    const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
    let rest = "";
    const mending = new TransformStream<Uint8Array, Uint8Array>({
      transform(bytes, controller) {
        const lines = decoder.decode(bytes, { stream: true }).split("\n");
        lines[0] = rest + lines[0];
        rest = lines.pop() ?? "";
        controller.enqueue(encoder.encode(lines.map((line) => `${mend(line)}\n`).join("")));
      },
      flush: (controller) => controller.enqueue(encoder.encode(mend(rest + decoder.decode()))),
    });
    return new Response(response.body.pipeThrough(mending), {
      status: response.status,
      headers: [...response.headers],
    });
  };
}
