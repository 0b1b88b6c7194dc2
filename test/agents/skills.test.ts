import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadSkills, repositorySkills } from "../../src/agents/skills/find.ts";
import { maxSkillBytes, parseSkill } from "../../src/agents/skills/parse.ts";
import { describeSkills, maxSkillListChars, skillTool } from "../../src/agents/skills/tool.ts";
import { checkpointSource } from "../../src/agents/sources/checkpoint.ts";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { filesOf, loadCheckpoint } from "../../src/sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../../src/sandbox/checkpoints/sandbox.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { createWorld, writeFiles } from "../support/world.ts";

const file = (front, body = "Do it.") => `---\n${front}\n---\n\n${body}\n`;
const parse = (content) => parseSkill(Buffer.from(content), "SKILL.md", "folder");

describe("SKILL.md", () => {
  const plain = file("name: pdf\ndescription: Fills in forms, café too", "# PDF\n\n---\n\nDo it.");

  test.each([
    ["as it is", plain],
    ["with a BOM and CRLF", `\ufeff${plain.replaceAll("\n", "\r\n")}`],
    ["in UTF-16", Buffer.from(`\ufeff${plain}`, "utf16le")],
    ["after blank lines", `\n\n${plain}`],
    ["with keys that are not YAML", plain.replace("name:", "hint: [a] [b]\nmetadata:\n\tname: other\nname:")],
  ])("is read %s", (_how, content) => {
    const instructions = "# PDF\n\n---\n\nDo it.";
    expect(parse(content)).toEqual({ name: "pdf", description: "Fills in forms, café too", instructions });
  });

  test.each([
    ["Use when: asked", "Use when: asked"],
    [">-\n  One\n  ---\n  two: three", "One --- two: three"],
    ["|\n  One\n\n  # Two", "One # Two"],
    ["\n  One\n  two", "One two"],
    ["One\ntwo three", "One two three"],
    ['"One \\"two\\"\n  three" # why', 'One "two" three'],
    ["'It's fine'", "It's fine"],
    ['"Deploy" means this', '"Deploy" means this'],
    ["[beta] Posts to #general # why", "[beta] Posts to #general"],
  ])("has the description %j, and its folder's name", (given, description) => {
    expect(parse(file(`description: ${given}`))).toMatchObject({ name: "folder", description });
  });

  test("is left out if models may not use it", () => {
    expect(parse(file("description: x\ndisable-model-invocation: true"))).toBeUndefined();
    expect(parse(file("description: x\ndisable-model-invocation: false"))).toMatchObject({ description: "x" });
  });

  test.each([
    ["SKILL.md, line 1: there is no front matter.", "# Title"],
    ["SKILL.md, line 1: the front matter is never closed.", "---\ndescription: x\n"],
    ["SKILL.md, line 3: there is no description.", file("name: x\ndescription:")],
    ["SKILL.md, line 3: the key 'name' is given twice.", file("name: x\nname: y")],
    ["SKILL.md, line 2: the quotes around 'description' are never closed.", file('description: "x')],
    ["SKILL.md, line 2: 'disable-model-invocation' cannot be 'ture'.", file("disable-model-invocation: ture")],
    ["SKILL.md, line 2: this is not UTF-8 text.", Buffer.from(file("description: café"), "latin1")],
    ["SKILL.md: the file is over 128 KiB.", file("description: x", "x".repeat(maxSkillBytes))],
  ])("is refused with: %s", (message, content) => {
    expect(() => parse(content)).toThrow(expect.objectContaining({ code: "bad_input", message }));
  });
});

describe("in a checkpoint", () => {
  async function find({ files = { a: "" }, links = {}, uncommitted = {} }) {
    await using world = await createWorld({ files });
    for (const [path, target] of Object.entries(links)) {
      mkdirSync(dirname(join(world.repo, path)), { recursive: true });
      symlinkSync(target, join(world.repo, path));
    }
    world.commit({});
    writeFiles(world.repo, uncommitted);
    await using runtime = await openRuntime({ env: world.env, cwd: world.repo });
    const { session } = await createSession(runtime, { withChanges: true });
    const sandbox = await openSandbox(runtime, session.sandboxId);
    const [checkout] = sandbox.checkouts;
    const problems = [];
    const source = checkpointSource(checkout, filesOf(await loadCheckpoint(sandbox), checkout));
    const skills = await repositorySkills(source, (problem) => problems.push(problem));
    return { skills: skills.map(({ name, description, folder }) => `${name}, ${description}, ${folder}`), problems };
  }

  test("there may be none", async () => {
    expect(await find({ files: { ".claude/settings.json": "{}" } })).toEqual({ skills: [], problems: [] });
  });

  test("skills are sorted, the first of a name wins, and a bad one costs only itself", async () => {
    const found = await find({
      files: {
        ".agents/skills/zip/SKILL.md": file("description: first"),
        ".agents/skills/README.md": "",
        ".agents/skills/notes/other.md": "",
        ".claude/skills/archive/SKILL.md": file("name: zip\ndescription: second"),
        ".claude/skills/bad/SKILL.md": "Nothing",
        ".claude/skills/manual/SKILL.md": file("description: x\ndisable-model-invocation: true"),
      },
      uncommitted: { ".claude/skills/café/SKILL.md": file("description: new") },
    });
    expect(found.skills).toEqual(["café, new, .claude/skills/café", "zip, first, .agents/skills/zip"]);
    expect(found.problems).toEqual([
      expect.stringMatching(/^\.claude\/skills\/bad\/SKILL\.md, line 1: there is no front/),
    ]);
  });

  test("links are followed while they stay inside", async () => {
    const found = await find({
      files: { "lib/one/SKILL.md": file("description: folder"), "docs/two.md": file("description: file") },
      links: {
        ".agents/skills": "../skills",
        ".claude/skills": "../.agents/skills/",
        "skills/linked": "../lib/one",
        "skills/two/SKILL.md": "../../docs/two.md",
        "skills/loop": "loop",
        "skills/out": "../../lib/one",
        "skills/rooted/SKILL.md": "/docs/two.md",
      },
    });
    expect(found.skills).toEqual(["linked, folder, lib/one", "two, file, skills/two"]);
    expect(found.problems.map((text) => text.split(":")[0]).sort()).toEqual([
      "skills/loop",
      "skills/out",
      "skills/rooted/SKILL.md",
    ]);
  });
});

test("a folder on disk gives one skill or several, or says what is wrong", async () => {
  const files = {
    "good/b/SKILL.md": file("description: B"),
    "good/a/SKILL.md": file("description: A"),
    "good/README.md": "",
    "twice/a/SKILL.md": file("description: A"),
    "twice/b/SKILL.md": file("name: a\ndescription: B"),
    "bad/SKILL.md": "Nothing",
    "none/a": "",
  };
  await using world = await createWorld({ files, git: false });
  const load = (folder) => loadSkills(join(world.repo, folder));
  expect((await load("good")).map(({ name }) => name)).toEqual(["a", "b"]);
  expect(await load("good/b/")).toEqual([{ name: "b", description: "B", instructions: "Do it." }]);
  const causes = { twice: "named 'a' too", bad: "no front matter", none: "no skill in", missing: "Cannot read" };
  for (const [folder, cause] of Object.entries(causes)) {
    await expect(load(folder)).rejects.toMatchObject({ code: "bad_input", message: expect.stringContaining(cause) });
  }
});

describe("a model", () => {
  const skills = [
    { name: "deploy", description: "Ships\nit", instructions: "Run ship.sh.", folder: ".agents/skills/deploy" },
    { name: "review", description: "Reads it", instructions: "Look closely." },
  ];

  test("is told names and descriptions, and loads the rest", async () => {
    expect(describeSkills([])).toBe("");
    expect(describeSkills(skills)).toMatch(/^# Skills\n\n.*\n\n- deploy: Ships it\n- review: Reads it$/);
    const { handler } = skillTool(skills);
    expect((await handler({ name: "deploy" })).text).toMatch(/are in \.agents\/skills\/deploy,.*\n\nRun ship\.sh\.$/);
    expect(await handler({ name: "review" })).toEqual({ text: "# Skill: review\n\nLook closely." });
    expect(await handler({ name: "Deploy" })).toEqual({
      isError: true,
      text: "There is no skill 'Deploy'. Did you mean 'deploy'? The skills are: deploy, review.",
    });
  });

  test("gets shorter descriptions of many skills, before any is left out", () => {
    const list = (length) =>
      describeSkills(Array.from({ length }, (_, n) => ({ name: `s${n}`, description: "x".repeat(2000) })));
    expect(list(100)).toMatch(/- s99: x+…$/);
    expect(list(1000)).toMatch(/\d+ more skills did not fit/);
    for (const length of [100, 1000]) expect(list(length).length).toBeLessThan(maxSkillListChars + 300);
  });
});
