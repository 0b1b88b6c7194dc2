import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { createParser } from "eventsource-parser";
import { pack } from "tar-stream";
import { afterAll, afterEach, expect } from "vitest";
import { ItemFrame } from "../../src/http/omnigent/wire.ts";
import { routes } from "../../src/http/routes.ts";
import { EntryFrame } from "../../src/http/sessions/wire/entries.ts";
import { say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { createWorld, until } from "../support/world.ts";

/** One world and one server for a whole file. `prepare` gives the server's options. */
export async function sharedServer(prepare = (_world) => ({})) {
  const world = await createWorld();
  const server = await serveInProcess(world, await prepare(world));
  let checked = 0;
  afterEach(() => {
    expect(
      server
        .log()
        .slice(checked)
        .filter(({ status }) => status === 500),
    ).toEqual([]);
    checked = server.log().length;
    expect(world.provider.refusals).toEqual([]);
  });
  afterAll(async () => {
    await server[Symbol.asyncDispose]();
    await world[Symbol.asyncDispose]();
  });
  const { provider } = world;
  const { sessions } = server.client;
  return {
    ...{ world, server, provider, sessions },

    /** A whole run, in which the model makes these replies and then says that it is done. */
    async turn(id, text, ...replies) {
      provider.reply(...replies, say(`Done: ${text}`));
      const accepted = await sessions.prompt(id, text);
      expect(await server.settled(id)).toMatchObject({ status: "idle", interrupted: false });
      return accepted;
    },

    /** Queues a reply that is given when `release` is called. `asked` settles once the model has the request. */
    heldReply(reply) {
      let [release, onAsked] = [() => {}, (_request) => {}];
      const asked = new Promise((resolve) => {
        onAsked = resolve;
      });
      const released = new Promise<void>((resolve) => {
        release = resolve;
      });
      provider.reply((request) => {
        onAsked(request);
        return released.then(() => reply);
      });
      return { asked, release };
    },
  };
}

/** Checks a reply against its route's schema, which must also name every key that it has. */
export function expectShape(on, reply) {
  expect(routes.find((route) => route.on === on).reply.parse(reply)).toEqual(reply);
}

export async function bundleOf(files) {
  const tar = pack();
  for (const [name, content] of Object.entries(files))
    tar.entry({ name, pax: { comment: "as Python writes" } }, content);
  tar.finalize();
  return new Blob([gzipSync(await buffer(tar))]);
}

export function formOf(fields) {
  const form = new FormData();
  for (const [key, value] of Object.entries(fields)) form.set(key, value);
  return form;
}

/** Reads a session's stream as it is on the wire. Each frame is checked against its schema, and given with its `id`. */
export async function listen(server, id, { query = "", lastEventId = "" } = {}) {
  const hangUp = new AbortController();
  const headers = { authorization: `Bearer ${server.token}`, ...(lastEventId && { "last-event-id": lastEventId }) };
  const response = await fetch(`${server.url}/v1/sessions/${id}/stream${query}`, { headers, signal: hangUp.signal });
  expect(response.headers.get("content-type")).toBe("text/event-stream");
  const messages = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  response.body
    .pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: parser.feed }))
    .catch(() => {});
  const schema = query.includes("format=entries") ? EntryFrame : ItemFrame;
  return {
    /** Takes the frames up to the first that has this type, or fits this test. */
    async upTo(wanted) {
      const fits = typeof wanted === "string" ? ({ type }) => type === wanted : wanted;
      const count = await until(() => messages.findIndex(({ data }) => fits(JSON.parse(data))) + 1, String(wanted));
      return messages.splice(0, count).map(({ event, data, id }) => {
        const frame = JSON.parse(data);
        expect(schema.parse(frame)).toEqual({ ...frame, type: event });
        return { ...frame, id };
      });
    },
    [Symbol.dispose]: () => hangUp.abort(),
  };
}

export const isIdle = (frame) => (frame.status ?? frame.session?.status) === "idle";

/** What was said, by either side, in nested items or flat ones. */
export const textsOf = (items) => items.flatMap((item) => (item.data ?? item).content?.map(({ text }) => text) ?? []);

export const saidTo = (request) => request.messages.flatMap(({ texts }) => texts);
