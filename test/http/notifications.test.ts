import { expect, test } from "vitest";
import { call, calls, outOfQuota, say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, createWorld, until, writeFiles } from "../support/world.ts";

test("tells once of each question, end and death, and of nothing that the user did", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "agents/asker.yaml": "name: asker\ntools: [ask]\n" });
  await using server = await serveInProcess(world);
  const { client } = server;
  const { sessions } = client;
  async function turn(name, ...replies) {
    world.provider.reply(...replies);
    await sessions.prompt(name, "Go");
    return server.settled(name);
  }
  await sessions.create({ name: "s", title: "Mine" });
  await turn("s", say("Before anyone listened."));

  const leaving = new AbortController();
  using _ = { [Symbol.dispose]: () => leaving.abort() };
  async function listen(lastEventId?) {
    const frames = [];
    void (async () => {
      for await (const frame of client.notifications({ signal: leaving.signal, lastEventId })) frames.push(frame);
    })();
    await until(() => frames.length > 0);
    return () => frames.flatMap(({ reason, title, text }) => (reason ? `${reason} ${title}: ${text}` : []));
  }
  const told = await listen();
  const untilTold = (count) => until(() => told().length >= count, `${count} notifications`);

  await turn("s", say("Done."));
  await untilTold(1);
  const afterFirst = Date.now();
  await sessions.fork("s", { name: "fork" });
  await sessions.update("s", { labels: { seen: "yes" } });
  await sessions.rewind("s", { to: 2 });
  await sessions.rewind("s", { undo: true });

  await sessions.create({ name: "asks", title: "Asks", agent_id: "asker" });
  await turn("asks", calls(call("ask", { question: "Which?" })));
  await untilTold(2);
  await sessions.stop("asks");
  await turn("s", outOfQuota());
  await untilTold(3);
  const all = ["finished Mine: Done.", "waiting Asks: Which?", expect.stringMatching(/^failed Mine: .*quota/i)];
  expect(told()).toEqual(all);

  // A reader that comes back is told what still holds.
  const toldLater = await listen(String(afterFirst));
  await until(() => toldLater().length > 0);
  expect(toldLater()).toEqual(all.slice(2));
  expect((await server.request("GET", "/v1/notifications", undefined, { "last-event-id": "x" })).status).toBe(400);

  world.provider.reply(bash("sleep 600"));
  const running = world.start("run", "--name", "dies", "Wait");
  await until(async () => (await sessions.entries("dies").catch(() => undefined))?.entries.length === 2);
  // The next notification shows that the stream has seen this run under way.
  await turn("s", say("Again."));
  await untilTold(4);
  await running.kill();
  await untilTold(5);
  expect(told().slice(3)).toEqual(["finished Mine: Again.", "interrupted Wait: "]);
});
