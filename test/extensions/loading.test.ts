import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startScript } from "../library/program.ts";
import { hang } from "../support/provider/index.ts";
import { createWorld, write, writeFiles } from "../support/world.ts";
import { createHosted } from "./hosted.ts";

/** An extension that adds what `expression` gives to the system prompt. */
const signing = (expression) =>
  `export default (api) => api.on("before_agent_start", (e) => ({ systemPrompt: e.systemPrompt + " <" + ${expression} + ">" }));`;
const signaturesIn = ({ system }) => system.match(/(?<= <)\w+(?=>( <|$))/g) ?? [];

test("extensions load in order from the home, a trusted repository and --extension, with no build step", async () => {
  await using world = await createWorld({ files: { ".offshoot/extensions/theirs.js": signing('"theirs"') } });
  writeFiles(world.home, {
    "extensions/a.ts": `\uFEFF${[
      'import { defineTool, type Extension } from "offshoot";',
      'import { z } from "zod";',
      'import { word } from "./parts/word.js";',
      'const tool = defineTool({ name: "own", description: "Own", schema: z.object({}), handler: () => word });',
      "export default ((api) => api.registerTool({ ...tool, description: word })) satisfies Extension;",
    ].join("\r\n")}`,
    "extensions/parts/word.ts": 'export const word: string = "sibling";',
    "extensions/b/index.mjs": `const word = await Promise.resolve("folder");\n${signing("word")}`,
    "extensions/c.cjs": signing('"common"').replace("export default", "module.exports ="),
    "extensions/notes.md": "Not code.",
  });
  writeFiles(world.root, { "given.mts": signing('"given"') });
  world.provider.respond("Done.");
  const run = () => world.offshoot("run", "Go", "--extension", "../given.mts");

  expect((await run()).stderr).toContain("not used until you run 'offshoot trust'");
  await world.json("trust");
  await run();
  writeFiles(world.repo, { ".offshoot/extensions/theirs.js": signing('"changed"') });
  await run();
  expect(world.provider.requests.map(signaturesIn)).toEqual([
    ["folder", "common", "given"],
    ["folder", "common", "theirs", "given"],
    ["folder", "common", "given"],
  ]);
  expect(world.provider.requests[0].tools.at(-1)).toMatchObject({ name: "own", description: "sibling" });
});

test("--extension holds after a kill and in forks, until --no-extension", async () => {
  await using world = await createWorld();
  const { provider } = world;
  writeFiles(world.root, { "no.ts": 'export default (api) => api.on("tool_call", () => ({ block: true }));' });
  provider.reply(hang());
  const first = world.start("run", "Go", "--name", "s", "--extension", "../no.ts");
  await provider.received(1);
  await first.kill();
  async function isBlocked(...args) {
    provider.reply(write("a", "1"), "Done.");
    await world.json(...args, { cwd: world.root });
    return Boolean(provider.requests.at(-1).results.at(-1).isError);
  }
  expect(await isBlocked("resume", "s")).toBe(true);
  await world.json("fork", "s", "--name", "f");
  expect(await isBlocked("run", "Go", "--session", "f")).toBe(true);
  expect(await isBlocked("run", "Go", "--session", "f", "--no-extension")).toBe(false);
});

test("vetoes hold on the command line", async () => {
  await using world = await createWorld();
  await world.begin("s", "Go");
  writeFiles(world.home, {
    "extensions/no.js": `export default (api) => {
      for (const what of ["fork", "rewind", "compact"]) api.on("session_before_" + what, () => ({ cancel: true }));
    };`,
  });
  for (const args of [["fork"], ["rewind", "--to", 1], ["compact"]]) {
    const { code, stderr } = await world.offshoot(args[0], "s", ...args.slice(1));
    expect([code, stderr]).toEqual([1, expect.stringContaining(`An extension cancelled the ${args[0]}`)]);
  }
});

test("a broken extension lets no session begin or go on, but one can be stopped", async () => {
  await using world = await createWorld();
  world.provider.reply(hang());
  const first = world.start("run", "Go", "--name", "s");
  await world.provider.received(1);
  await first.kill();
  writeFiles(world.home, { "extensions/bad.ts": "\nexport default (api => {" });
  for (const args of [
    ["run", "Go"],
    ["resume", "s"],
  ]) {
    const { code, stderr } = await world.offshoot(...args);
    expect([code, stderr]).toEqual([2, expect.stringContaining(`${world.home}/extensions/bad.ts:2 failed to load`)]);
  }
  await world.json("stop", "s");
  expect(await world.json("list")).toMatchObject([{ name: "s", status: "idle" }]);
  expect(world.git("branch", "--list", "session/*")).toBe("  session/s");
});

describe("a reload", () => {
  test("sees edits to an extension and to all that it imports", async () => {
    await using world = await createWorld({ git: false });
    world.provider.respond("Done.");
    const filesOf = (word) => ({
      "package.json": '{ "type": "module" }',
      ...Object.fromEntries(["ts", "js", "mjs"].map((ending) => [`own.${ending}`, signing(`"${word}"`)])),
      "parts/a.ts": `export default "${word}";`,
      "parts/b.js": 'export { default } from "./c.mjs";',
      "parts/c.mjs": `export default "${word}";`,
      "parts/d.cjs": `module.exports = "${word}";`,
      "parts/e.json": `{ "word": "${word}" }`,
      "uses.ts": `import a from "./parts/a.ts"; import b from "./parts/b.js"; import d from "./parts/d.cjs";
        import json from "./parts/e.json"; ${signing('[a, b, d, json.word].join("> <")')}`,
    });
    const folder = join(world.home, "extensions");
    writeFiles(folder, filesOf("old"));
    writeFiles(join(world.root, "edited"), filesOf("new"));
    // In a process of its own, since the test runner has a loader and a cache that users do not.
    const source = `
      import { cpSync } from "node:fs";
      import { open } from "offshoot";
      const offshoot = await open();
      const host = await offshoot.createHost();
      await host.session.prompt("One");
      cpSync("../edited", ${JSON.stringify(folder)}, { recursive: true });
      await host.reload();
      await host.session.prompt("Two");
      await offshoot.close();`;
    await using node = startScript(world, source);
    expect(await node.done).toMatchObject({ code: 0, stderr: "" });
    expect(world.provider.requests.map(signaturesIn)).toEqual([Array(7).fill("old"), Array(7).fill("new")]);
  });

  test.each([
    ["a syntax error", "\uFEFFconst a = 1;\r\n\r\nconst = 2;\r\n", /\/x\.ts:3 failed to load: Unexpected token/],
    ["a throw at load", 'type A = 1;\r\n\r\nthrow new Error("Oops");', /\/x\.ts:3 failed to load: Oops$/],
    ["a throw in set-up", 'import "zod";\nexport default () => {\n throw new Error("Oops");\n};', /\/x\.ts:3 .*Oops$/],
    ["no default export", "export const a = 1;", /\/x\.ts has no function as its default export/],
    ["a missing import", '\nimport "./gone.ts";', /\/x\.ts:2 failed to load: Cannot find module '.\/gone.ts'/],
    ["a syntax error in an import", 'import "./parts/bad.ts";', /\/parts\/bad\.ts:2 failed to load/],
  ])("that meets %s says where, and the old code goes on", async (_, source, message) => {
    await using hosted = await createHosted(({ home }) => {
      writeFiles(home, { "extensions/x.ts": signing('"old"'), "extensions/parts/bad.ts": "\nconst = 1;" });
      return [];
    });
    const { world, host, provider } = hosted;
    writeFiles(world.home, { "extensions/x.ts": source });
    const error = { code: "extension_invalid", message: expect.stringMatching(message) };
    await expect(host.reload()).rejects.toMatchObject(error);
    await host.session.prompt("Go");
    expect(provider.requests.map(signaturesIn)).toEqual([["old"]]);
  });
});
