// What a run takes from the files that people have written for agents.
import type { Agent } from "../../agents/agent.ts";
import { type StartingInstructions, startingInstructions } from "../../agents/instructions/find.ts";
import { personalSkills, repositorySkills } from "../../agents/skills/find.ts";
import type { Skill } from "../../agents/skills/skill.ts";
import { checkpointSource } from "../../agents/sources/checkpoint.ts";
import { personalFiles } from "../../agents/sources/personal.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";

/** The project's files are read from the checkpoint, so that they fork and rewind with it. */
export async function readUserFiles(
  { home, caller }: SandboxRuntime,
  agent: Agent,
  sandbox: Sandbox | undefined,
  subfolder: string | undefined,
): Promise<StartingInstructions & { skills: readonly Skill[] }> {
  const checkpoint = sandbox && (await loadCheckpoint(sandbox));
  const checkouts = checkpoint
    ? sandbox.checkouts.map((each) => checkpointSource(each, filesOf(checkpoint, each)))
    : [];
  const personal = agent.personalFiles ? personalFiles(home, caller.env) : undefined;
  const starting = await startingInstructions({ personal, checkouts, subfolder }, caller.notify);
  if (!agent.findsSkills) return { ...starting, skills: agent.skills };

  // Of two skills with one name, the agent's own wins, and then the project's.
  const found = [...agent.skills];
  for (const source of checkouts) found.push(...(await repositorySkills(source, caller.notify)));
  if (personal) found.push(...(await personalSkills(personal, caller.notify)));
  const skills = found.filter((skill) => skill === found.find(({ name }) => name === skill.name));
  return { ...starting, skills };
}
