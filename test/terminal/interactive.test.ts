// The real programs on a pseudo-terminal.
import { describe, expect, test } from "vitest";
import { hasTerminal, keys } from "../chat/terminal.ts";
import { endless, gate } from "../runs/support.ts";
import { agents, createAgentWorld, hasAgents, otherThan } from "../support/agents/world.ts";
import { hang, think } from "../support/provider/index.ts";
import { textAt } from "../support/world.ts";
import { openScreen, trustFolder } from "./screen.ts";
import { agentNames, expectSent, isRecording, kill, linesOf, resultsOf } from "./support.ts";

const canRun = hasAgents && hasTerminal;

/** Opens a session for the first time. Codex asks about the hooks only the first time in each home. */
async function open(world, agent, name, { asksAboutHooks = agent === "codex" } = {}) {
  trustFolder(world, await world.folder(name));
  const screen = openScreen(world, agent, "--session", name);
  if (asksAboutHooks) await screen.trustHooks();
  return screen;
}

describe.skipIf(!canRun).each(agentNames)("%s on a terminal", (agent) => {
  const { shell } = agents[agent];

  test("is recorded, restarted by a rewind between turns but not during one, and forked", async () => {
    await using world = await createAgentWorld();
    const { model } = world;
    await world.json("new", "--name", "s");
    const [source, screen] = [await world.folder(), await open(world, agent, "s")];
    await screen.turn("s", "Write a", think("An early thought", shell("echo one > a; echo $PWD/printed")), "Wrote a.");
    const firstTurn = ["user Write a", "assistant", "ok [a]", "assistant Wrote a."];
    expect(linesOf(await world.entries())).toEqual(firstTurn);
    const signature = model.signatures.get("An early thought");

    const { open: endTurn, opened } = gate();
    model.reply(shell("echo AFTER-THE-CUT > a"), hang("Spoilt a.", opened));
    await screen.send("Spoil it");
    await screen.until(async () => (await resultsOf(world)).length === 2);
    const refusal = await world.offshoot("rewind", "s", "--to", firstTurn.length);
    expect(refusal).toMatchObject({ code: 1, stderr: expect.stringContaining("in the middle of a turn") });
    expect(textAt(source, "a")).toBe("AFTER-THE-CUT\n");
    endTurn();
    await screen.until(async () => (await world.entries()).at(-1).text === "Spoilt a.");

    await world.json("rewind", "s", "--to", firstTurn.length);
    expect(textAt(source, "a")).toBe("one\n");
    await screen.until(() => screen.shows("Wrote a.") && !screen.shows("Spoil it"));
    await screen.turn("s", "Write b", shell("echo two > b"), "Wrote b.");
    const history = ["Write a", "An early thought", signature, "Wrote a."];
    expectSent(model.requests.at(-1), [...history, "Write b"], ["Spoil", "AFTER-THE-CUT"]);
    expect(linesOf(await resultsOf(world))).toEqual(["ok [a]", "ok [b]"]);
    expect(await screen.quit()).toBe(0);
    await screen.sees(`offshoot ${agent} --session s`);

    // The fork onto Codex from Codex is a second session, whose steps are exact only if the trust has held.
    for (const onto of [agent, otherThan(agent)]) {
      await world.json("fork", "s", "--at", firstTurn.length, "--name", onto);
      const fork = await open(world, onto, onto, { asksAboutHooks: onto === "codex" && agent !== "codex" });
      await fork.sees("Wrote a.");
      await fork.turn(onto, "Copy it", agents[onto].shell("cp a c"), "Copied.");
      const [kept, dropped] = onto === agent ? [history, []] : [["Write a", "Wrote a."], [signature]];
      expectSent(model.requests.at(-1), [...kept, "Copy it"], [...dropped, "Spoil", "Write b", source]);
      expect(linesOf(await resultsOf(world, onto))).toEqual(["ok [a]", "ok [c]"]);
      expect(await fork.quit()).toBe(0);
    }
    await world.expectNothingLeft();
  });

  test("continues after each kind of kill, and no command runs twice", async () => {
    await using world = await createAgentWorld();
    await world.json("new", "--name", "s");
    let screen = await open(world, agent, "s");
    const victims = ["the agent", "offshoot", "both"];
    const commands = victims.map(endless);
    for (const [index, victim] of victims.entries()) {
      world.model.reply(shell(`echo ran >> file${index}; ${commands[index].command}; true`));
      await screen.send(`Prompt ${index}`);
      await screen.until(commands[index].isAlive);
      await kill(world, victim);
      expect(await screen.exitCode).toBe(137);
      // The agent has lost its terminal, and closes. The session is busy until then.
      if (victim === "offshoot") await screen.until(() => !isRecording(world));
      screen = openScreen(world, agent, "--continue");
      await screen.sees(`Prompt ${index}`);
    }
    await screen.turn("s", "Continue now", "Continued.");
    const calls = victims.flatMap((_, index) => [`Prompt ${index}`, `echo ran >> file${index}`]);
    expectSent(world.model.requests.at(-1), [...calls, "changed these files: file2", "Continue now"]);
    expect((await resultsOf(world)).map(({ changed }) => changed)).toEqual([["file0"], ["file1"], ["file2"]]);
    const folder = await world.folder();
    expect(victims.map((_, index) => textAt(folder, `file${index}`))).toEqual(["ran\n", "ran\n", "ran\n"]);
    expect(commands.filter(({ isAlive }) => isAlive())).toEqual([]);
  });
});

test.skipIf(!canRun)("Claude Code is followed through a denied call, Esc, /rewind, /compact and /clear", async () => {
  await using world = await createAgentWorld();
  const { model } = world;
  const { shell } = agents.claude;
  await world.json("new", "--name", "s");
  const screen = await open(world, "claude", "s");
  const lines = async () => linesOf(await world.entries());
  const hasStopped = async () => (await lines()).at(-1) === "stopped";
  await screen.turn("s", "Write a", shell("echo one > a"), "Wrote a.");

  model.reply(shell("touch denied"));
  await screen.send("Ask me first");
  await screen.sees("Do you want to proceed?");
  await screen.press(keys.escape, () => !screen.shows("Do you want to proceed?"));
  await screen.until(hasStopped);
  expect((await lines()).slice(4)).toEqual(["user Ask me first", "assistant", "not_run", "stopped"]);

  const { command, isAlive } = endless();
  model.reply(shell(`echo half > b; ${command}; true`));
  await screen.send("Take your time");
  await screen.until(isAlive);
  screen.type(keys.escape);
  await screen.until(async () => (await lines()).length > 8 && hasStopped());
  expect((await lines()).slice(8)).toEqual(["user Take your time", "assistant", "interrupted [b]", "stopped"]);

  await screen.rests();
  await screen.send("/rewind");
  await screen.sees("❯ (current)");
  await screen.press(keys.up, () => !screen.shows("❯ (current)"));
  await screen.press(keys.enter, () => screen.shows("1. Restore conversation"));
  await screen.press(keys.enter, () => screen.input === "Take your time");
  await screen.turn("s", "Another way", "Went another way.");
  // Claude Code takes back the conversation alone, so the file stays.
  expect((await lines()).slice(7)).toEqual(["stopped", "note [b]", "user Another way", "assistant Went another way."]);

  model.reply("<summary>The gist of it.</summary>");
  await screen.send("/compact");
  await screen.until(async () => (await lines()).includes("compaction"));
  await screen.rests();
  await screen.turn("s", "After the summary", "Still here.");
  const { seq: compacted } = (await world.entries()).at(-1);

  await screen.send("/clear");
  await screen.until(() => !screen.shows("Still here."));
  await screen.turn("s", "From nothing", "All new.");
  expect((await lines()).slice(compacted)).toEqual(["compaction", "user From nothing", "assistant All new."]);
  expect(await screen.quit()).toBe(0);

  await world.print("claude", `--from s --at ${compacted}`, "What do you know?", "The gist.");
  expectSent(model.requests.at(-1), ["The gist of it.", "Still here."], ["Ask me first", "Take your", "From nothing"]);
  await world.print("codex", "--from s", "What do you know?", "Little.");
  expectSent(model.requests.at(-1), ["From nothing", "All new."], ["The gist of it.", "Write a", "Still here."]);
});
