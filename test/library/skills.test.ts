import { expect, test } from "vitest";
import { read, skill } from "../../src/index.ts";
import { call } from "../support/provider/index.ts";
import { write } from "../support/world.ts";
import { agent, createBench, lastResult } from "./files-bench.ts";

const skillFile = (name) => `---\nname: ${name}\ndescription: When to ${name}.\n---\nThe steps to ${name}.\n`;
const files = { ".agents/skills/release/SKILL.md": skillFile("release") };
const inCode = (name) => ({ name, description: `From code: ${name}.`, instructions: `Code says ${name}.` });
const load = (name) => call("skill", { name });

test("a sandbox's skill is listed by name, and loaded only on demand", async () => {
  await using bench = await createBench([], { files });
  await bench.run(await bench.create(), "Ship it", load("release"), load("relase"));
  const [first, second, third] = bench.provider.requests;
  expect(first.system).toContain("- release: When to release.");
  expect(first.text).not.toContain("The steps");
  expect(lastResult(second).text).toMatch(/\.agents\/skills\/release.*The steps to release\./s);
  expect(lastResult(third)).toMatchObject({ isError: true, text: expect.stringContaining("Did you mean 'release'?") });
});

test("an agent in code has its own skills, and the sandbox's only with the skill tool", async () => {
  const own = agent("own", { tools: [read], skills: [inCode("refund")] });
  const both = agent("both", { tools: [skill], skills: [inCode("release")] });
  const claude = { ".claude/skills/lint/SKILL.md": skillFile("lint") };
  await using bench = await createBench([own, both], { files: { ...files, ...claude } });
  await bench.run(await bench.create(), "Go");
  await bench.run(await bench.compose({}), "Go", load("refund"));
  await bench.run(await bench.create({ agent: "both" }), "Go", load("release"));

  const listed = (request) => request.system.match(/^- (refund|release|lint):.*/gm);
  expect(listed(bench.sentTo("own")[0])).toEqual(["- refund: From code: refund."]);
  expect(lastResult(bench.sentTo("own")[2]).text).toContain("Code says refund.");
  expect(listed(bench.sentTo("both")[0])).toEqual(["- release: From code: release.", "- lint: When to lint."]);
  expect(lastResult(bench.sentTo("both")[1]).text).toContain("Code says release.");
});

test("a broken skill costs a notice, and the others work", async () => {
  const broken = { ".agents/skills/broken/SKILL.md": "---\nname: [\n---\n" };
  await using bench = await createBench([], { files: { ...files, ...broken } });
  expect((await bench.run(await bench.create(), "Go", load("release"))).status).toBe("completed");
  expect(bench.notices).toEqual([expect.stringContaining(".agents/skills/broken/SKILL.md")]);
  expect(lastResult(bench.provider.requests[1]).text).toContain("The steps to release.");
});

test("a skill that a run writes is there from the next run on, and not in a fork from before", async () => {
  await using bench = await createBench([]);
  const session = await bench.create();
  await bench.run(session, "Write one", write(".agents/skills/lint/SKILL.md", skillFile("lint")));
  await bench.run(session, "Use it");
  await bench.run(await session.fork({ before: 1 }), "Go");
  const hasSkills = ({ tools }) => tools.some(({ name }) => name === "skill");
  expect(bench.provider.requests.map(hasSkills)).toEqual([false, false, true, false]);
});
