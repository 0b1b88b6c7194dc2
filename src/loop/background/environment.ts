// The date, the platform and git's status. They change, so they are stored with an entry and not in the system prompt.
import { arch, type } from "node:os";
import type { AgentSpec } from "../../agents/agent.ts";
import { backgroundIn } from "../../core/context/background.ts";
import type { Background, Entry } from "../../core/entries.ts";
import { wellFormed } from "../../core/text/text.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { StepContext } from "../context.ts";
import { gitStatusOf } from "./git-status.ts";

export const environmentSubjects: readonly string[] = ["the date", "the sandbox"];
const [date = "", place = ""] = environmentSubjects;

/** What a model that is sent `entries` has yet to be told. An agent in code is sent only what its author wrote. */
export async function environmentAfter(
  { runtime, journal }: StepContext,
  agent: AgentSpec,
  entries: readonly Entry[],
): Promise<Background[]> {
  const { sandboxId } = journal.session;
  if (!sandboxId || agent.inCode || agent.acp) return [];
  const known = backgroundIn(entries);
  const today = { about: date, text: `Today is ${dateOf(new Date())}.` };
  const missing = known.findLast(({ about }) => about === date)?.text === today.text ? [] : [today];
  if (known.some(({ about }) => about === place)) return missing;

  const sandbox = await openSandbox(runtime, sandboxId);
  const statuses = await Promise.all(sandbox.checkouts.map((checkout) => gitStatusOf(sandbox, checkout)));
  const text = [`The platform is ${type() === "Darwin" ? "macOS" : type()}, on ${arch()}.`, ...statuses].join("\n");
  return [...missing, { about: place, text: wellFormed((await secretsOf(runtime, sandboxId)).mask(text.trimEnd())) }];
}

/** In the machine's own time zone. */
const dateOf = (now: Date): string =>
  new Date(now.getTime() - now.getTimezoneOffset() * 60_000).toISOString().slice(0, "YYYY-MM-DD".length);
