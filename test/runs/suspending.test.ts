import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { TimeLimit } from "../../src/core/async/time-limit.ts";
import { say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, until, writeFiles } from "../support/world.ts";

test("a command that succeeds while Offshoot is suspended past its time limit has not timed out", async () => {
  await using world = await createWorld();
  const command = "echo 1 >started; until [ -e go ]; do sleep 0.02; done; echo finished; echo 1 >ended";
  world.provider.reply(bash(command, { timeout: 3 }), say("Done."));
  const running = world.start("run", "Work", "--here");
  await until(() => textAt(world.repo, "started"));
  process.kill(running.pid, "SIGSTOP");
  writeFiles(world.repo, { go: "" });
  await Promise.all([until(() => textAt(world.repo, "ended")), sleep(3100)]);
  process.kill(running.pid, "SIGCONT");
  expect((await running.done).code).toBe(0);
  const [result] = world.provider.requests.at(-1).results;
  expect(result).toMatchObject({ isError: false, text: expect.stringContaining("finished") });
  expect(result.text).not.toMatch(/time/i);
});

test.each([50, 600])("a limit of %i ms that passes in a pause lets input be read first, and still ends", async (ms) => {
  const order = [];
  await setImmediate();
  const expired = new Promise((resolve) => new TimeLimit(ms, () => resolve(order.push("expired"))));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms + 300);
  // The event loop now runs its timers, then reads input, and then comes back here.
  await setImmediate();
  order.push("read");
  await expired;
  expect(order).toEqual(["read", "expired"]);
});
