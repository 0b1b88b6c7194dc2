import { expect, test } from "vitest";
import { hang } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { createRunWorld, gate } from "./support.ts";

test("a handle stops its own run, withdraws a queued prompt, and once detached leaves another's run alone", async () => {
  await using world = await createRunWorld();
  world.provider.reply("Ready.", hang("Never.", gate().opened));
  await world.first("start");
  const session = await world.session();
  const running = await world.runtime.runs.submit(session, { kind: "prompt", text: "one" });
  await world.provider.received(2);
  {
    await using other = await world.open();
    const queued = await other.runs.submit(session, { kind: "prompt", text: "two" });
    queued.stop();
    expect(await queued.result).toMatchObject({ status: "stopped", cancelled: ["two"] });
    (await other.runs.submit(session, { kind: "prompt", text: "three", steer: true })).detach();
  }
  expect(await world.status()).toBe("running");
  running.stop();
  expect(await running.result).toMatchObject({ status: "stopped", cancelled: ["three"] });
  await world.expectNothingLeft();
});

test("a steering message that is stored while its process closes does not stop another's run", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang("First.", opened), "Steered.");
  const first = world.first("one");
  await world.provider.received(1);
  await using other = await world.open();
  await other.runs.close();
  const steering = await other.runs.submit(await world.session(), { kind: "prompt", text: "two", steer: true });
  steering.detach();
  await steering.result;
  open();
  expect(await first).toMatchObject({ status: "completed", text: "Steered." });
});

test("a run that was shown leaves no listener behind", async () => {
  await using world = await createRunWorld();
  world.provider.reply("Ready.", "Done.");
  await world.first("start");
  const session = await world.session();
  await runInput(world.runtime, session, { text: "go" }, { onEvent() {} });
  expect(world.runtime.live.isWatched(session.id)).toBe(false);
});
