import { expect, test } from "vitest";
import { models } from "../support/provider/index.ts";
import { bash, textAt, until, writeFiles } from "../support/world.ts";
import { createRunWorld, endless } from "./support.ts";

test("an agent file gives the model, the prompt, the tools and the limit", async () => {
  await using world = await createRunWorld();
  const lines = [
    "\uFEFFname: reviewer",
    `model: ${models.google}`,
    "prompt: You review.",
    "tools: [read]",
    "max_turns: 2",
  ];
  writeFiles(world.root, { "reviewer.yaml": lines.join("\r\n") });
  world.provider.respond(bash("touch ran"));
  const result = await world.json("run", "go", "--name", "s", "--agent", "../reviewer.yaml", { exit: 1 });
  expect(result).toMatchObject({ status: "max_turns", session: { agent: "reviewer", model: models.google } });
  expect(world.provider.requests[1]).toMatchObject({
    system: expect.stringMatching(/^You review\./),
    tools: [{ name: "read" }],
    results: [{ text: expect.stringContaining('no tool named "bash"') }],
  });
  expect(textAt(await world.folder(), "ran")).toBeUndefined();
});

test("a mistyped key is named with its file and line, and spoils no other agent", async () => {
  await using world = await createRunWorld();
  world.agent("good", "description: Fine");
  world.agent("typo", "aprove: [bash]");
  const { error } = await world.json("run", "go", "--agent", "typo", { exit: 2 });
  expect(`${error.message} ${error.hint}`).toMatch(/typo\.yaml\D+2.*aprove.*approve/);
  const { stdout, stderr } = await world.offshoot("--json", "agents");
  expect(
    JSON.parse(stdout)
      .map(({ name }) => name)
      .sort(),
  ).toEqual(["default", "good"]);
  expect(stderr).toContain("aprove");
});

test("a repository's settings apply only once trusted, and only until they change", async () => {
  const config = (word) => ({ ".offshoot/config.yaml": `model: ${models.chat}\nsetup: echo ${word} > ready\n` });
  await using world = await createRunWorld({
    files: { ...config("first"), ".offshoot/agents/local.yaml": "name: local\n", ".gitignore": "ready\n" },
    env: { OFFSHOOT_MODEL: "" },
  });
  writeFiles(world.home, { "config.yaml": `model: ${models.openai}\n` });
  world.provider.respond("Done.");
  async function run(name, ...more) {
    const { stderr } = await world.offshoot("run", "go", "--name", name, ...more);
    const ready = textAt(await world.folder(name), "ready");
    return [world.provider.requests.at(-1).protocol, ready, stderr.includes("offshoot trust")];
  }

  expect(await run("before")).toEqual(["openai", undefined, true]);
  await expect(world.first("go", { agent: "local" })).rejects.toMatchObject({ hint: expect.stringContaining("trust") });
  expect((await world.offshoot("trust")).stdout).toContain("setup: echo first > ready");
  expect(await run("trusted", "--agent", "local")).toEqual(["chat", "first\n", false]);
  world.commit(config("second"));
  expect(await run("changed")).toEqual(["openai", undefined, true]);
});

test("the model is told of a setup command that failed, with both ends of its output", async () => {
  await using world = await createRunWorld();
  writeFiles(world.home, { "config.yaml": "setup: echo no $((6 * 7)); seq 2000; echo bye $((6 * 8)); exit 3\n" });
  world.provider.reply("Done.");
  expect((await world.first("go")).status).toBe("completed");
  expect(world.provider.requests[0].text).toMatch(/setup command failed.*no 42.*bye 48/s);
  expect(world.provider.requests[0].text).not.toContain("\n1000\n");
});

test("the long output of a setup command that failed is folded, unless it is asked for in full", async () => {
  await using world = await createRunWorld();
  writeFiles(world.home, { "config.yaml": "setup: seq 101 130; exit 3\n" });
  world.provider.reply("Done.");
  const { name } = (await world.first("go")).session;
  expect((await world.offshoot("show", name)).stdout).toMatch(/108\n +… 22 more lines\n/);
  expect((await world.offshoot("show", name, "--full")).stdout).toMatch(/108\n +109\n/);
});

test("Ctrl-C during setup ends it and hands the prompt back, and the next prompt sets up again", async () => {
  await using world = await createRunWorld();
  const { command, isAlive } = endless();
  writeFiles(world.home, { "config.yaml": `setup: ${command}\n` });
  const running = world.start("--json", "run", "go", "--name", "s");
  await until(isAlive);
  const { code, stdout } = await running.kill("SIGINT");
  expect([code, JSON.parse(stdout).cancelled, isAlive()]).toEqual([130, ["go"], false]);

  writeFiles(world.home, { "config.yaml": "setup: echo yes > ready\n" });
  world.provider.reply("Done.");
  await world.next("again");
  expect(textAt(await world.folder(), "ready")).toBe("yes\n");
});
