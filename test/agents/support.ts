import { expect } from "vitest";
import { expandCommand } from "../../src/runs/input/command.ts";
import { findSession } from "../../src/sessions/find.ts";
import { compactSession } from "../../src/sessions/history/compact.ts";
import { createBench } from "../files/bench.ts";
import { say } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { writeFiles } from "../support/world.ts";

/** A bench whose repository has `files` committed, and whose user has `own` in their home folder. */
export async function benchWith(files, own = {}, options = {}) {
  const bench = await createBench({ files: { a: "0\n", ...files }, ...options });
  writeFiles(bench.env.HOME, own);
  const made = new Set();
  return Object.assign(bench, {
    compact: (name, summary) =>
      bench.open(async (runtime) => {
        bench.provider.reply(say(summary));
        await compactSession(runtime, await findSession(runtime, name), {});
      }),

    /** Sends a prompt, or a slash command, as the command line does. Gives the last request of its run. */
    async send(text, { name = "s", replies = [], ...create } = {}) {
      if (!made.has(name) && !(await bench.names()).includes(name)) await bench.create(name, create);
      made.add(name);
      await bench.open(async (runtime) => {
        const session = await findSession(runtime, name);
        const prompt = (await expandCommand(runtime, session, text)) ?? { text };
        bench.provider.reply(...replies, say("Done."));
        expect(await runInput(runtime, session, prompt)).toMatchObject({ status: "completed" });
      });
      return bench.provider.requests.at(-1);
    },
  });
}

export const markdown = (frontMatter, body) => `---\n${frontMatter}\n---\n${body}\n`;
