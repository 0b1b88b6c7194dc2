// The real programs in print mode: recording, forks, rewinds, and how they end.
import { describe, expect, test } from "vitest";
import { endless } from "../runs/support.ts";
import { agents, createAgentWorld, hasAgents, otherThan } from "../support/agents/world.ts";
import { think } from "../support/provider/index.ts";
import { textAt, until } from "../support/world.ts";
import { agentNames, expectSent, linesOf, resultsOf } from "./support.ts";

describe.skipIf(!hasAgents).each(agentNames)("%s in print mode", (agent) => {
  const { shell } = agents[agent];

  test("is recorded, forked onto itself and onto the other agent, and rewound", async () => {
    await using world = await createAgentWorld();
    const { model } = world;
    const { stdout } = await world.print(
      agent,
      "--name s",
      "Write a, twice",
      think("An early thought", shell("echo one > a; echo $PWD/printed")),
      think("A late thought", shell("echo AFTER-THE-CUT > a; echo new > b")),
      "Wrote both.",
    );
    expect(stdout).toBe("Wrote both.\n");
    expect(linesOf(await world.entries())).toEqual([
      ...["user Write a, twice", "assistant", "ok [a]"],
      ...["assistant", "ok [a,b]", "assistant Wrote both."],
    ]);
    const [source, [{ seq: cut }]] = [await world.folder(), await resultsOf(world)];
    const [early, late] = ["An early thought", "A late thought"].map((text) => model.signatures.get(text));
    const afterTheCut = ["AFTER-THE-CUT", "A late thought", late, "Wrote both."];

    for (const onto of [agent, otherThan(agent)]) {
      await world.print(
        onto,
        `--from s --at ${cut} --name ${onto}`,
        "Copy it",
        agents[onto].shell("cp a c"),
        "Copied.",
      );
      const fork = await world.folder(onto);
      const [kept, dropped] = onto === agent ? [["An early thought", early], []] : [[], [early]];
      expectSent(
        model.requests.at(-1),
        ["Write a, twice", ...kept, "echo one > a", `${fork}/printed`, "Copy it", "cp a c"],
        [...afterTheCut, ...dropped, source],
      );
      expect(["a", "b", "c"].map((path) => textAt(fork, path))).toEqual(["one\n", undefined, "one\n"]);
      expect(linesOf(await world.entries(onto)).filter((line) => line !== "note")).toEqual([
        ...["user Write a, twice", "assistant", "ok [a]"],
        ...["user Copy it", "assistant", "ok [c]", "assistant Copied."],
      ]);
    }
    expect([textAt(source, "a"), textAt(world.repo, "a")]).toEqual(["AFTER-THE-CUT\n", "0\n"]);

    await world.json("rewind", "s", "--to", cut);
    expect([textAt(source, "a"), textAt(source, "b")]).toEqual(["one\n", undefined]);
    await world.print(agent, "--session s", "Try again", "Tried.");
    expectSent(model.requests.at(-1), ["Write a, twice", early, `${source}/printed`, "Try again"], afterTheCut);
    await world.expectNothingLeft();
  });

  test("exits as it does without Offshoot, and is passed a SIGTERM", async () => {
    await using world = await createAgentWorld();
    const plain = await world.plain(agent, "--no-such-flag");
    expect(plain.code).toBeGreaterThan(0);
    expect(await world.start(agent, "--name", "s", "--", "--no-such-flag").done).toMatchObject({
      code: plain.code,
      stderr: expect.stringContaining(plain.stderr.split("\n")[0]),
    });

    const { command, isAlive } = endless();
    const running = world.startPrint(agent, "--session s", "Wait", shell(`echo 1 > a; ${command}; true`));
    await until(isAlive);
    // Each handles the signal, and these are the codes with which they exit then.
    expect(await running.kill("SIGTERM")).toMatchObject({ code: { claude: 143, codex: 1 }[agent], signal: null });
    expect(await resultsOf(world)).toMatchObject([{ status: expect.not.stringMatching(/^ok$/), changed: ["a"] }]);
    expect(await world.status()).toBe("idle");
  });
});

test.skipIf(!hasAgents)("Codex with hooks that are not trusted is recorded approximately, with a notice", async () => {
  await using world = await createAgentWorld();
  const config = () => textAt(world.env.HOME, ".codex/config.toml");
  world.model.reply(agents.codex.shell("echo one > a"), "Wrote it.");
  const { code, stdout, stderr } = await world.start("codex", "--name", "s", "--", "exec", "Write a").done;
  expect([code, stdout]).toEqual([0, "Wrote it.\n"]);
  expect(stderr).toMatch(/No hook of Offshoot's ran in Codex.*approximate.*trust them when it asks/);
  expect(linesOf(await world.entries())).toEqual(["user Write a", "assistant", "ok [a] ~", "assistant Wrote it."]);
  expect(config()).not.toContain("trusted_hash");
});
