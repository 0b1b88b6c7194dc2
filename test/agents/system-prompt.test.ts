import { expect, test } from "vitest";
import { defaultSpec } from "../../src/agents/agent.ts";
import { defaultAgent } from "../../src/agents/default.ts";
import { agentFromSpec } from "../../src/agents/from-spec.ts";
import { systemPrompt } from "../../src/agents/system-prompt.ts";

test("the default spec gives the default agent", () => {
  expect(agentFromSpec(defaultSpec)).toEqual(defaultAgent);
});

test("the prompt says where the agent works", () => {
  expect(systemPrompt(defaultAgent, { here: false, subfolder: "web" })).toMatch(/branch of its own.*subfolder "web"/s);
  const here = systemPrompt(defaultAgent, { here: true, subfolder: "" });
  expect(here).toContain("the user's own folder");
  expect(here).not.toMatch(/branch of its own|subfolder/);
});

test("an agent is told only about what its tools can do", () => {
  const promptWith = (tools) => systemPrompt(agentFromSpec({ name: "a", prompt: "Review.", tools }), { here: false });
  expect(promptWith([])).toBe("Review.");
  expect(promptWith(["read"])).toMatch(/^Review\.\n\n# Your sandbox/);
  expect(promptWith(["read"])).not.toMatch(/\$PORT|checkpointed/);
  expect(promptWith(["bash"])).toMatch(/checkpointed.*git ignores.*never in a diff or a merge.*\$PORT/s);
});

test("the project's instructions come last, and well formed", () => {
  const instructions = [{ file: "AGENTS.md", text: "Use tabs.\nA\0B" }];
  expect(systemPrompt(defaultAgent, { here: false, instructions })).toMatch(/from AGENTS\.md\n\nUse tabs\.\nA␀B$/);
});
