import { expect, test } from "vitest";
import { hang } from "../support/provider/index.ts";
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
