// A model for real agents. They use parts of their providers' APIs that the strict provider does not know, so this
// one checks nothing, and borrows only the way that replies are streamed.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { anthropic } from "../../support/provider/anthropic.ts";
import { openai } from "../../support/provider/openai.ts";
import { toReply } from "../../support/provider/replies.ts";

const usage = { input: 1000, output: 10, cacheRead: 0, cacheWrite: 0 };

export async function startModel() {
  const queue = [];
  /** The bodies of the requests for an agent's main work, as text. */
  const requests = [];
  let serial = 0;

  const server = createServer(async (incoming, response) => {
    const protocol = [anthropic, openai].find(({ path }) => path.test(new URL(incoming.url, "http://model").pathname));
    if (!protocol) return response.writeHead(404).end();
    const sent = await text(incoming);
    const body = JSON.parse(sent);
    // Both also ask for titles and the like, with no tools or with a format.
    const isWork = !body.text?.format && !body.output_config?.format && /exec_command|"name":"Bash"/.test(sent);
    if (isWork) requests.push(sent);
    const reply = toReply(isWork ? (queue.shift() ?? "The test queued no reply.") : "A title");
    const calls = (reply.calls ?? []).map(({ name, args }) => ({
      id: `call_${++serial}`,
      name,
      json: JSON.stringify(args),
    }));
    const { content, end } = protocol.stream({ ...reply, calls, usage }, { body, model: body.model, serial: ++serial });
    if (protocol === anthropic) content[0].message.id = `msg_${serial}`;
    else Object.assign(end[0].response, { id: `resp_${serial}` }).usage.total_tokens = usage.input + usage.output;
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(
      [...content, ...end].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    reply: (...replies) => queue.push(...replies),
    async [Symbol.asyncDispose]() {
      server.close().closeAllConnections();
      await once(server, "close");
    },
  };
}
