// The real programs behind their ACP adapters, where they get the same hooks and transcripts.
import { describe, expect, test } from "vitest";
import { hasTerminal } from "../chat/terminal.ts";
import { agents, createAgentWorld, hasAgents } from "../support/agents/world.ts";
import { think } from "../support/provider/index.ts";
import { textAt } from "../support/world.ts";
import { openScreen, trustFolder } from "./screen.ts";
import { agentNames, expectSent, linesOf, resultsOf } from "./support.ts";

async function trustCodexHooks(world) {
  await world.json("new", "--name", "trust");
  trustFolder(world, await world.folder("trust"));
  const screen = openScreen(world, "codex", "--session", "trust");
  await screen.trustHooks();
  await screen.turn("trust", "Hello", "Hi.");
  await screen.quit();
}

describe.skipIf(!(hasAgents && hasTerminal))("over ACP", () => {
  test.each(agentNames)("%s is exact, and a fork from mid-turn has its reasoning and nothing later", async (agent) => {
    await using world = await createAgentWorld();
    const { model } = world;
    const { shell } = agents[agent];
    if (agent === "codex") {
      model.reply(shell("echo 1 > a"), "Done.");
      const { stderr } = await world.offshoot("run", "Go", "--agent", agent, "--name", "untrusted");
      expect(stderr).toContain("Codex runs only hooks that you have trusted");
      expect(linesOf(await resultsOf(world, "untrusted"))).toEqual(["ok [a] ~"]);
      await trustCodexHooks(world);
    }

    model.reply(
      think("An early thought", shell("echo one > a; echo $PWD/printed")),
      shell("echo LATER > a"),
      "Wrote both.",
    );
    await world.json("run", "Write a", "--agent", agent, "--name", "s");
    const results = await resultsOf(world);
    expect(linesOf(results)).toEqual(["ok [a]", "ok [a]"]);

    model.reply("Forked.");
    await world.json("fork", "s", "Another way", "--at", results[0].seq, "--name", "f");
    expect(textAt(await world.folder("f"), "a")).toBe("one\n");
    const kept = [
      "Write a",
      model.signatures.get("An early thought"),
      `${await world.folder("f")}/printed`,
      "Another way",
    ];
    expectSent(model.requests.at(-1), kept, ["LATER", "Wrote both", "<history>", await world.folder("s")]);
  });
});
