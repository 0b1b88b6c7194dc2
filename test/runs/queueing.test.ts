import { expect, test } from "vitest";
import { findSession } from "../../src/sessions/find.ts";
import { call, hang, models, outOfQuota } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { bash } from "../support/world.ts";
import { createRunWorld, gate, userTexts } from "./support.ts";

const echo = ({ prompt }) => `About ${prompt}`;

test("prompts from two processes wait their turn, and each gets its own answer", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang("About one", opened));
  world.provider.respond(echo);
  const first = world.first("one");
  await world.provider.received(1);
  const senders = ["two", "three"].map((text) => world.json("run", text, "--session", "s"));
  await world.untilQueued(2);
  const order = (await world.inbox()).map(({ input }) => input.message.text);
  open();
  expect((await Promise.all([first, ...senders])).map(({ text }) => text)).toEqual([
    "About one",
    "About two",
    "About three",
  ]);
  expect(world.provider.requests.map(({ prompt }) => prompt)).toEqual(["one", ...order]);
  await world.expectNothingLeft();
});

test("no prompt is stranded while many senders race for the lease", async () => {
  await using world = await createRunWorld();
  world.provider.respond(echo);
  await world.first("begin");
  async function send(sender) {
    await using runtime = await world.open();
    for (let number = 0; number < 5; number++) {
      const [session, text] = [await findSession(runtime, "s"), `${sender}${number}`];
      const result = await runInput(runtime, session, { text });
      expect(result).toMatchObject({ status: "completed", text: `About ${text}` });
    }
  }
  await Promise.all(["a", "b", "c", "d"].map(send));
  expect(await world.outline()).toEqual(Array(21).fill(["user", "assistant"]).flat());
  await world.expectNothingLeft();
});

test("a steering prompt joins the run after the results of its calls", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang(bash("echo ran"), opened), "Steered.");
  const first = world.first("one");
  await world.provider.received(1);
  const steering = world.json("run", "turn left", "--session", "s", "--steer");
  await world.untilQueued(1);
  open();
  expect(await steering).toMatchObject({ runId: (await first).runId, text: "Steered." });
  expect(world.provider.requests[1].messages.at(-1)).toMatchObject({
    results: [{ text: "ran" }],
    texts: ["turn left"],
  });
});

test("a steering prompt that comes during the last reply is still answered", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang("All done.", opened), echo);
  const first = world.first("one");
  await world.provider.received(1);
  const steering = world.next("one more thing", { steer: true });
  await world.untilQueued(1);
  open();
  expect(await steering).toMatchObject({ runId: (await first).runId, text: "About one more thing" });
});

test("a queued prompt outlasts the failure of the run ahead, and changes the model only for itself", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang(bash("true"), opened), outOfQuota(), echo);
  const first = world.first("one");
  await world.provider.received(1);
  const second = world.next("two", { model: models.google });
  await world.untilQueued(1);
  open();
  expect([(await first).status, (await second).status]).toEqual(["failed", "completed"]);
  expect(world.provider.requests.map(({ protocol }) => protocol)).toEqual(["anthropic", "anthropic", "google"]);
  expect(userTexts(world.provider.requests[2])).toEqual(["one", "two"]);
});

test("a prompt does not close a run that came to a question after its sender last looked", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang(call("ask", { question: "Which?" }), opened));
  const first = world.first("one");
  await world.provider.received(1);
  const stale = await world.session();
  open();
  await first;
  const row = await world.runtime.runs.accept(stale, { kind: "prompt", text: "two" });
  expect((await world.runtime.runs.attach(stale, row).result).status).toBe("waiting");
  expect(await world.outline()).toEqual(["user", "assistant", "question"]);
});
