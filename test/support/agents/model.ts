// A model for real agents. They use parts of their providers' APIs that the strict provider does not know, so this
// one borrows the way that replies are streamed, and checks only that calls and results are paired.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { anthropic } from "../provider/anthropic.ts";
import { openai } from "../provider/openai.ts";
import { toReply } from "../provider/replies.ts";
import { pairingFaults, stepsOf } from "./history.ts";

const usage = { input: 1000, output: 10, cacheRead: 0, cacheWrite: 0 };

/** Both agents also ask for titles and the like, with no tools or with a format. */
const isWork = (body, sent) =>
  !body.text?.format && !body.output_config?.format && /exec_command|"name":"Bash"/.test(sent);

export async function startModel() {
  const queue = [];
  let serial = 0;

  const server = createServer(async (incoming, response) => {
    const protocol = [anthropic, openai].find(({ path }) => path.test(new URL(incoming.url, "http://model").pathname));
    // An agent may be killed while it sends a request.
    const sent = await text(incoming).catch(() => "");
    if (!protocol || !sent) return response.writeHead(404).end();
    const body = JSON.parse(sent);
    const reply = toReply(isWork(body, sent) ? replyTo(body, sent) : "A title");
    const { content, end } = eventsOf(protocol, reply, body);
    response.writeHead(200, { "content-type": "text/event-stream" }).write(framed(content));
    if (reply.fault === "hang") await (reply.until ?? once(response, "close"));
    response.end(framed(end));
  });

  function replyTo(body, sent) {
    model.requests.push(sent);
    model.faults.push(...pairingFaults(stepsOf(body.messages ?? body.input)));
    if (queue.length === 0) model.faults.push(`Request ${model.requests.length} was not expected.`);
    return queue.shift() ?? "The test queued no reply.";
  }

  function eventsOf(protocol, reply, body) {
    const calls = (reply.calls ?? []).map(({ name, args }) => ({
      id: `call_${++serial}`,
      name,
      json: JSON.stringify(args),
    }));
    const { content, end } = protocol.stream({ ...reply, calls, usage }, { body, model: body.model, serial: ++serial });
    if (protocol === anthropic) Object.assign(content[0].message, { id: `msg_${serial}`, content: [] });
    else Object.assign(end[0].response, { id: `resp_${serial}` }).usage.total_tokens = usage.input + usage.output;
    for (const { item, delta } of content) {
      // Codex drops an item that lacks these fields.
      if (item?.type === "message") item.content ??= [];
      if (item?.type === "reasoning")
        item.summary = "encrypted_content" in item ? [{ type: "summary_text", text: reply.reasoning }] : [];
      const signature = item?.encrypted_content ?? delta?.signature;
      if (signature) model.signatures.set(reply.reasoning, signature);
    }
    return { content, end };
  }

  await once(server.listen(0, "127.0.0.1"), "listening");
  const model = {
    url: `http://127.0.0.1:${server.address().port}`,
    /** The bodies of the requests for an agent's main work, as text. */
    requests: [],
    /** What a real provider would have refused, and the requests for which no reply was queued. */
    faults: [],
    /** The signature that each piece of reasoning was given. */
    signatures: new Map(),
    reply: (...replies) => queue.push(...replies),
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
  return model;
}

const framed = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
