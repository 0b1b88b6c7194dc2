import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { createRunWorld } from "../runs/support.ts";
import { runInput } from "../support/runs.ts";
import { textAt, until, writeFiles } from "../support/world.ts";

export const program = fileURLToPath(new URL("agent.mjs", import.meta.url));

/** Nothing says which model to use, and there is no key for one. */
export const keyless = Object.fromEntries(
  [
    "OFFSHOOT_MODEL",
    "CHAT_BASE_URL",
    "OLLAMA_HOST",
    ...["ANTHROPIC", "OPENAI", "GEMINI", "CHAT", "OPENROUTER"].map((name) => `${name}_API_KEY`),
  ].map((name) => [name, undefined]),
);

/** A step that never ends, unless the turn is cancelled. */
export const forever = { until: "never" };

/** A world with the outside agent `guest`. See agent.mjs for `can`, and for the steps of a turn. */
export async function createAcpWorld({ can = ["resume"], acp = {}, file = {}, ...options } = {}) {
  const world = await createRunWorld(options);
  const user = world.env.HOME;
  // The world's folder among its arguments tells its processes from those of other tests.
  const define = (name, keys = {}) => {
    const definition = {
      name,
      acp: { command: process.execPath, args: [program, ...can, world.root], ...acp },
      ...keys,
    };
    writeFiles(world.home, { [`agents/${name}.yaml`]: JSON.stringify(definition) });
  };
  define("guest", file);
  const heard = (method) =>
    (textAt(user, "heard.jsonl") ?? "")
      .split("\n")
      .flatMap((line) => (line ? [JSON.parse(line)] : []))
      .filter((each) => each.method === method);
  return {
    ...world,
    ...{ define, heard, user },
    /** What the agent will do at each of its next prompts. */
    turns: (...turns) => writeFiles(user, { "turns.json": JSON.stringify(turns) }),
    /** Lets it past the step `{ until: name }`. */
    release: (name) => writeFiles(user, { [name]: "" }),
    /** The words of each prompt that it was sent. */
    prompts: () => heard("session/prompt").map(({ prompt }) => prompt.flatMap(({ text }) => text ?? []).join("\n")),
    isAlive: () =>
      execFileSync("ps", ["-Aww", "-o", "args="], { encoding: "utf8" }).includes(
        `${[program, ...can].join(" ")} ${world.root}`,
      ),
    ask: (text, choices = {}) => world.first(text, { agent: "guest", ...choices }),
    untilOutline: (...outline) =>
      until(async () => String(await world.outline().catch(() => [])) === String(outline), outline.join()),
    async answer(answer, watch = {}) {
      const session = await world.session();
      return runInput(world.runtime, session, answer, watch);
    },
  };
}
