import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { findSession } from "../../src/sessions/find.ts";
import { say } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { bash } from "../support/world.ts";

/** A made-up secret that starts with `label`. */
export const fake = (label) => [label, "q7Lm", "2Xw9", "Rt4v"].join("");

/** One run, whose calls may fail. A string is a command. Gives the results as the model got them, and the live output. */
export function attempt(bench, name, ...steps) {
  return bench.open(async (runtime) => {
    const session = await findSession(runtime, name);
    const first = bench.provider.requests.length + 1;
    bench.provider.reply(...steps.map((step) => (typeof step === "string" ? bash(step) : step)), say("Done."));
    let live = "";
    const onEvent = (event) => {
      if (event.type === "tool_output") live += event.delta;
    };
    await runInput(runtime, session, { text: "Do the work" }, { onEvent });
    return { results: bench.provider.requests.slice(first).map(({ results }) => results.at(-1)), live };
  });
}

/** The text of all commands' logs in a home. */
export const logsIn = (home) =>
  readdirSync(join(home, "state"), { recursive: true })
    .filter((path) => path.endsWith(".log"))
    .map((path) => readFileSync(join(home, "state", path), "utf8"))
    .join("");
