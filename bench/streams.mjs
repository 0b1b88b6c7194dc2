// Many sessions streaming at once through `offshoot serve`: is anything lost, how large does it get, does it still answer?
// Usage: node bench/streams.mjs [SESSIONS [WORDS]]   (200 sessions; each reply has 200 words, 20 a second)
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { Agent, createServer, get } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { createClient } from "../dist/client.js";
import { bytes, ms, printTable, scratchFolder, verdict } from "./report.mjs";

const [sessions = 200, words = 200] = process.argv.slice(2).map(Number);
const [rounds, wordMs, probeMs] = [2, 50, 10];
const replyTo = (prompt) => Array.from({ length: words }, (_, index) => `${prompt}.${index} `);
const percentile = (samples, share) => samples.toSorted((a, b) => a - b)[Math.ceil(samples.length * share) - 1];

/** On a thread of its own, and on a schedule: a slow answer does not put off the probes that would have been slow too. */
async function probeHealth(url) {
  const [agent, answers] = [new Agent({ keepAlive: true }), []];
  const probe = async () => {
    const start = performance.now();
    const [response] = await once(get(`${url}/health`, { agent }), "response");
    if ((await json(response)).status !== "ok") throw new Error("The server is not healthy.");
    return performance.now() - start;
  };
  // It keeps its connections open. Node accepts one in each turn, so a new one would queue behind a burst of others.
  await Promise.all(Array.from({ length: 16 }, probe));
  parentPort.postMessage("ready");
  const timer = setInterval(() => answers.push(probe()), probeMs);
  parentPort.once("message", async () => {
    clearInterval(timer);
    parentPort.postMessage(await Promise.all(answers));
  });
}

/** A chat-completions server. A reply does not end until every session's has begun, so all are in flight at once. */
async function startModel() {
  const model = { begun: 0, open: 0, mostOpen: 0 };
  const server = createServer(async (request, response) => {
    const prompt = (await json(request)).messages.at(-1).content;
    const everyone = Math.ceil(++model.begun / sessions) * sessions;
    model.mostOpen = Math.max(model.mostOpen, ++model.open);
    const send = (choice) => response.write(`data: ${JSON.stringify({ choices: [{ index: 0, ...choice }] })}\n\n`);
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const content of replyTo(prompt)) {
      send({ delta: { content } });
      await sleep(wordMs);
    }
    while (model.begun < everyone) await sleep(wordMs);
    send({ delta: {}, finish_reason: "stop" });
    response.end("data: [DONE]\n\n");
    model.open--;
  });
  await once(server.listen({ port: 0, host: "127.0.0.1", backlog: 4096 }), "listening");
  return Object.assign(model, { server, url: `http://127.0.0.1:${server.address().port}/v1` });
}

/** Linux keeps the peak. Elsewhere, this is the size now. */
function memoryOf(pid) {
  const status = `/proc/${pid}/status`;
  const kib = existsSync(status)
    ? /VmHWM:\s*(\d+)/.exec(readFileSync(status, "utf8"))[1]
    : execFileSync("ps", ["-o", "rss=", "-p", String(pid)], { encoding: "utf8" });
  return Number(kib) * 1024;
}

/** One prompt, and whether its reply came whole: delta by delta, and as a stored item. */
async function converse(client, { id, frames }, prompt) {
  await client.sessions.prompt(id, prompt);
  const [deltas, stored] = [[], []];
  for (;;) {
    const { value: frame } = await frames.next();
    if (frame.type === "response.output_text.delta") deltas.push(frame.delta);
    if (frame.type === "response.output_item.done") stored.push(frame.item.content?.[0].text);
    if (frame.type === "session.status" && frame.status !== "running") break;
  }
  const whole = replyTo(prompt).join("");
  return { deltas: deltas.length, isWhole: deltas.join("") === whole && stored.join() === whole };
}

async function measure(server, model) {
  const [printed] = await once(server.stdout, "data");
  const { url } = JSON.parse(printed);
  const client = createClient({ url, token: "bench" });
  const hangUp = new AbortController();
  let drops = 0;
  const all = [];
  for (let count = 0; count < sessions; count++) {
    const { id } = await client.sessions.create();
    const frames = client.sessions.stream(id, {
      signal: AbortSignal.any([hangUp.signal]),
      onDisconnect: () => drops++,
    });
    await frames.next();
    all.push({ id, frames });
  }

  const prober = new Worker(new URL(import.meta.url), { workerData: url });
  await once(prober, "message");
  const start = performance.now();
  const replies = [];
  for (let round = 0; round < rounds; round++)
    replies.push(...(await Promise.all(all.map((session, index) => converse(client, session, `s${index}r${round}`)))));
  const tookMs = performance.now() - start;
  prober.postMessage("stop");
  const [answers] = await once(prober, "message");
  await prober.terminate();
  hangUp.abort();

  const lost = replies.filter(({ isWhole }) => !isWhole).length;
  const [memory, slow] = [memoryOf(server.pid), percentile(answers, 0.99)];
  const deltas = replies.reduce((sum, reply) => sum + reply.deltas, 0);
  printTable(
    [`${sessions} sessions, all prompted at once, ${rounds} times`, "Measured", "Target"],
    [
      ["Replies in flight at once", String(model.mostOpen), ""],
      ["Deltas received", `${deltas.toLocaleString("en")} in ${ms(tookMs)}`, ""],
      [
        "Replies with anything lost or repeated",
        `${lost} of ${replies.length}`,
        lost ? "None: **missed**" : "None: met",
      ],
      ["Streams dropped", String(drops), ""],
      ["The server's peak memory", bytes(memory), verdict(memory, 500e6, "500 MB")],
      ["`GET /health`, median", ms(percentile(answers, 0.5)), ""],
      [`\`GET /health\`, 99th percentile of ${answers.length}`, ms(slow), verdict(slow, 100, "100 ms")],
    ],
  );
  process.exitCode = lost > 0 ? 1 : 0;
}

if (isMainThread) {
  const [model, home] = [await startModel(), scratchFolder()];
  const main = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
  const env = {
    OFFSHOOT_HOME: home.path,
    OFFSHOOT_TOKEN: "bench",
    OFFSHOOT_MODEL: "chat/bench",
    CHAT_BASE_URL: model.url,
  };
  const args = [...process.execArgv, main, "--json", "serve", "--port", "0", "--max-runs", String(sessions)];
  const server = spawn(process.execPath, args, {
    env: { PATH: process.env.PATH, HOME: home.path, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  process.once("exit", () => server.kill());
  const ended = once(server, "close");
  try {
    await Promise.race([measure(server, model), ended.then(() => Promise.reject(new Error("The server has ended.")))]);
  } finally {
    server.kill();
    await ended;
    model.server.close().closeAllConnections();
    home.remove();
  }
} else await probeHealth(workerData);
