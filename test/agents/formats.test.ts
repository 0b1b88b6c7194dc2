import { expect, test } from "vitest";
import { z } from "zod";
import { parseAgent, parseConfig } from "../../src/agents/formats.ts";
import { agentFromSpec } from "../../src/agents/from-spec.ts";
import { maxYamlBytes, parseYaml } from "../../src/core/text/yaml.ts";

const file = (content) => ({ path: "a.yaml", bytes: Buffer.from(content) });

function refusal(parse) {
  try {
    return parse();
  } catch (error) {
    expect(error.code).toBe("bad_input");
    return `${error.message} ${error.hint}`;
  }
}

const reviewer = `name: reviewer
model: openai/some-model
prompt: |
  You review code.
  Café rules.
tools: [read, bash, read]
approve:
  - bash
max_turns: 40
context_window: 200000
`;

test.each([
  ["UTF-8", reviewer],
  ["a BOM and CRLF", `\ufeff${reviewer.replaceAll("\n", "\r\n")}`],
  ["UTF-16", Buffer.from(`\ufeff${reviewer}`, "utf16le")],
  ["big-endian UTF-16", Buffer.from(`\ufeff${reviewer}`, "utf16le").swap16()],
  ["document markers", `---\n${reviewer}...\n`],
  ["a closing ---", `---\n${reviewer}---\n`],
])("an agent file with %s is read, and its spec survives JSON", (_name, content) => {
  const agent = agentFromSpec(JSON.parse(JSON.stringify(parseAgent(file(content)))));
  expect({ ...agent, tools: agent.tools.map(({ name }) => name) }).toEqual({
    ...{ name: "reviewer", description: "", model: "openai/some-model", prompt: "You review code.\nCafé rules." },
    ...{ tools: ["read", "bash"], approve: ["bash"], maxTurns: 40, contextWindow: 200_000 },
    ...{ subagents: [], mcp: {}, skills: [], findsSkills: false, personalFiles: true },
  });
});

test.each([
  ["", "a.yaml: 'name' is missing."],
  ["nmae: a", "line 1: unknown key 'nmae'. Did you mean 'name'?"],
  ["name: a\nmaxTurns: 3", "line 2: unknown key 'maxTurns'. Did you mean 'max_turns'?"],
  ["name: a\ncolour: red", "Use one of: name, description,"],
  ["name: a\nname: b", "line 2: the key 'name' is given twice."],
  ["name: a\ntools:\n\t- read", "line 3: a tab is used to indent."],
  ["name: a\ntools:\n  - read\n  - Bash", "line 4: unknown tool 'Bash'. Did you mean 'bash'?"],
  ["name: a\napprove: [wirte]", "Did you mean 'write'?"],
  ["name: a\ntools: read, grep", `line 2: 'tools' must be a list, not "read, grep".`],
  ["name: a\ntools:", "line 2: 'tools' has no value."],
  ["name: a\napprove: [docs__find]", "unknown tool 'docs__find'"],
  ["name: a\nmax_turns: many", "line 2: 'max_turns' must be a number"],
  ["name: a\nmax_turns: 0", "line 2: 'max_turns' cannot be 0"],
  ["name: a\nmodel: sonnet", "line 2: the model 'sonnet' names no provider."],
  ["name: a\nprompt: Note: be brief", "line 2: a value holds ': '"],
  ["```yaml\nname: a\n```", "line 1: this is a Markdown code fence."],
  ["name: a\nprompt:\u00a0b\ntools: []", "line 2: a no-break space"],
  ["name: 007", "'name' must be text, not 7. Put quotes around it."],
  ["name: ../a", "cannot be an agent's name"],
  ["name:a", "the file must be keys and values"],
  ["name: a\n---\nname: b", "line 2: a second document"],
  ["name: a\nmcp:\n  docs: {}", "line 3: a server needs either 'command' or 'url'"],
  ["name: a\nacp: {}", "line 2: 'acp.command' is missing."],
  ["name: a\nacp: {command: b}\napprove: [bash]", "line 3: 'approve' does not go with 'acp'."],
  ["name: a\nsubagents: [b, b]", "this subagent is listed twice"],
  ["name: &a [*a]", "'name' must be text"],
  [Buffer.from("name: a", "utf16le"), "line 1: this is not UTF-8 text."],
  [Buffer.from("name: a\nprompt: caf\xe9", "latin1"), "line 2: this is not UTF-8 text."],
])("%j is refused with its cause", (content, cause) => {
  expect(refusal(() => parseAgent(file(content)))).toContain(cause);
});

test("an alias bomb and a huge file are refused", () => {
  const levels = Array.from({ length: 12 }, (_, n) => `l${n + 1}: &l${n + 1} [${`*l${n}, `.repeat(9)}]`);
  expect(refusal(() => parseConfig(file(["l0: &l0 x", ...levels].join("\n"))))).toContain("alias");
  expect(refusal(() => parseConfig(file("#".repeat(maxYamlBytes + 1))))).toContain("over 4 MiB");
});

test("a config may be empty, and never loses a word of a command", () => {
  expect(parseConfig(file("# nothing yet\n"))).toEqual({});
  expect(refusal(() => parseConfig(file("check: ! grep -r TODO src")))).toContain("line 1: a value starts with '!'");
  expect(refusal(() => parseConfig(file("check: !grep -r TODO src")))).toContain("line 1: a value starts with '!'");
});

test("a config's thinking is one of the levels", () => {
  expect(parseConfig(file("thinking: off"))).toEqual({ thinking: "off" });
  expect(refusal(() => parseConfig(file("thinking: hihg")))).toContain("Did you mean 'high'?");
});

test("of a union's branches, the nearest miss is reported", () => {
  const schema = z.array(z.union([z.string(), z.strictObject({ say: z.string() })]));
  expect(refusal(() => parseYaml(Buffer.from("- hi\n- sya: hi"), "s.yaml", schema))).toBe(
    "s.yaml, line 2: unknown key 'sya'. Did you mean 'say'?",
  );
});
