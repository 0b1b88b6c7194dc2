import { expect, test } from "vitest";
import { createAcpWorld } from "../acp/support.ts";
import { writeFiles } from "../support/world.ts";
import { openInStandIn } from "./stand-in.ts";

test("a turn that was killed over ACP is noted when a terminal takes over, and never again", async () => {
  await using world = await createAcpWorld();
  world.turns([{ sh: "echo 1 > theirs" }], [{ say: "Done." }]);
  await world.offshoot("run", "go", "--agent", "guest", "--name", "s", {
    env: { OFFSHOOT_CRASH_AT: "outside_turn_ended" },
  });
  await (await openInStandIn(world, "--session", "s"))[Symbol.asyncDispose]();
  expect(await world.status()).toBe("idle");
  writeFiles(await world.folder(), { mine: "1" });
  await world.json("run", "more", "--agent", "guest", "--session", "s");

  const notes = (await world.entries()).filter(({ kind }) => kind === "note");
  expect(notes).toMatchObject([
    { text: expect.stringContaining("last turn was interrupted"), changed: ["theirs"] },
    { text: expect.stringContaining("changed outside this conversation"), changed: ["mine"] },
  ]);
});
