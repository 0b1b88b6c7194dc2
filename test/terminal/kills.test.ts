// `kill -9` during a command of the real programs, in print mode.
import { describe, expect, test } from "vitest";
import { endless } from "../runs/support.ts";
import { agents, createAgentWorld, hasAgents } from "../support/agents/world.ts";
import { textAt, until, writeFiles } from "../support/world.ts";
import { agentNames, expectSent, kill, linesOf, resultsOf } from "./support.ts";

describe.skipIf(!hasAgents).each(agentNames)("%s", (agent) => {
  const { shell } = agents[agent];

  test.each(["the agent", "both"])("continues after a kill of %s, and no command runs twice", async (victim) => {
    await using world = await createAgentWorld();
    const { command, isAlive } = endless();
    const replies = [shell("echo ran >> first"), shell(`echo ran >> second; ${command}; true`)];
    const running = world.startPrint(agent, "--name s", "Run two", ...replies);
    await until(isAlive);
    // Claude Code writes its rows late, and a call's output is in no hook.
    await until(async () => (await resultsOf(world)).length === 1);
    await kill(world, victim);
    if (victim === "the agent") expect((await running.done).code).toBe(137);

    await world.print(agent, "--continue", "Continue now", "Continued.");
    expectSent(world.model.requests.at(-1), [
      ...["Run two", "echo ran >> first", "echo ran >> second"],
      ...["was interrupted", "changed these files: second", "Continue now"],
    ]);
    expect(linesOf(await resultsOf(world))).toEqual(["ok [first]", "interrupted [second]"]);
    const folder = await world.folder();
    expect([textAt(folder, "first"), textAt(folder, "second"), isAlive()]).toEqual(["ran\n", "ran\n", false]);
    await world.expectNothingLeft();
  });

  test("outlives a kill of offshoot, and the rest of its turn is recorded", async () => {
    await using world = await createAgentWorld();
    const waiting = shell(`echo ran >> first; until [ -e ${world.root}/go ]; do sleep 0.05; done`);
    const running = world.startPrint(agent, "--name s", "Run two", waiting, shell("echo ran >> second"), "Ran both.");
    const folder = await world.untilWritten("first");
    await kill(world, "offshoot");
    writeFiles(world.root, { go: "" });
    expect((await running.done).stdout).toBe("Ran both.\n");
    await until(() => world.processes().length === 0);
    expect(linesOf(await world.entries())).toEqual([
      ...["user Run two", "assistant", "ok [first]"],
      ...["assistant", "ok [second]", "assistant Ran both."],
    ]);

    await world.print(agent, "--continue", "Continue now", "Continued.");
    expectSent(world.model.requests.at(-1), ["Run two", "Ran both.", "Continue now"], ["was interrupted"]);
    expect([textAt(folder, "first"), textAt(folder, "second")]).toEqual(["ran\n", "ran\n"]);
    await world.expectNothingLeft();
  });
});
