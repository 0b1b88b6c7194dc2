import { wellFormed } from "../core/text/text.ts";
import type { Agent } from "./agent.ts";
import type { Instructions } from "./instructions/load.ts";

export interface SandboxFacts {
  readonly instructions?: readonly Instructions[];
  /** The checkouts' folders, where there are several. */
  readonly dirs?: readonly string[];
  /** Where in the repository the user was. */
  readonly subfolder?: string;
  /** Whether the sandbox is the user's own folder. */
  readonly here: boolean;
}

/**
 * The system prompt names no absolute path, port, date, branch or session, so it is the same in a fork: providers bind
 * their caches and a model's earlier reasoning to it.
 */
export function systemPrompt(agent: Pick<Agent, "prompt" | "tools">, workplace: SandboxFacts): string {
  const sections = [
    agent.prompt.trim(),
    aboutSandbox(agent, workplace),
    ...(workplace.instructions ?? []).map(describeInstructions),
  ];
  return wellFormed(sections.filter(Boolean).join("\n\n"));
}

function aboutSandbox({ tools }: Pick<Agent, "tools">, { here, subfolder, dirs }: SandboxFacts): string {
  if (tools.every(({ files }) => files === "none")) return "";
  const changesFiles = tools.some(({ files }) => files === "writes" || files === "any");
  const runsCommands = tools.some(({ name }) => name === "bash");
  const facts = [
    here
      ? "Your sandbox is the user's own folder. They see each change at once, and may have uncommitted work there: keep it, and leave their branches, stash and staging area alone."
      : "Your sandbox is a checkout of the user's repository, on a branch of its own. The user reviews your changes and merges them, so stay on that branch.",
    dirs &&
      `There are several such checkouts, in the folders ${dirs.join(", ")}. Your tools start in the folder above them, which is no repository, and where nothing else can be kept.`,
    "Give paths relative to the sandbox's folder, in commands and files too. Its absolute path can change as this conversation continues.",
    subfolder &&
      subfolder !== "." &&
      `The user was in the subfolder ${JSON.stringify(subfolder)}, so what they say may be relative to that. Your tools still start at the root.`,
    changesFiles &&
      "The files are checkpointed after every step, and you are told of any path that is skipped. There is no need to make backups, or to commit unless you are asked to.",
    changesFiles &&
      "Files that git ignores, such as dependencies, databases and .env, are checkpointed too, so forks and rewinds have them. They are never in a diff or a merge: put what the user must get in files that git would commit.",
    runsCommands &&
      "Run a server as a background command, on $PORT, which is reserved for this sandbox. Background commands may be gone by the next prompt, so check before you rely on one.",
    runsCommands &&
      "Commands may be unable to write outside the sandbox and temporary and cache folders, or to reach the network. If that stops you, tell the user; do not look for a way around it.",
    changesFiles &&
      "A call that is reported as interrupted may have done none, some or all of its work. Find out which before you repeat it.",
  ];
  return `# Your sandbox\n\n${facts.flatMap((fact) => (fact ? [`- ${fact}`] : [])).join("\n")}`;
}

export const describeInstructions = ({ file, text, isPersonal }: Instructions): string =>
  `# ${isPersonal ? "The user's own" : "The project's"} instructions, from ${file}\n\n${text}`;
