import { type AllowRule, allows, isValidPrefix, suggestRule } from "../../core/allow/rules.ts";
import type { QuestionBody } from "../../core/entries.ts";
import { badInput, refused } from "../../core/errors.ts";
import { isInside } from "../../core/paths.ts";
import { clip } from "../../core/text/text.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";

/** Which later calls an approval covers too: those of the suggested rule, all of the tool's, or a command prefix. */
export type Always = boolean | "tool" | { readonly prefix: string };

const once = "Approve this call alone";

/** The rule that goes with an approval. It must allow the call that was shown, so no answer grants something else. */
export function ruleFor(runtime: SandboxRuntime, { target }: QuestionBody, always: Always): AllowRule | undefined {
  if (always === false) return undefined;
  // A confined command cannot reach the store at all. This check stops one that is not confined.
  const { OFFSHOOT_OUTPUT: output } = runtime.caller.env;
  if (output && isInside(runtime.home, output))
    throw refused("A command that runs in a session cannot always allow a call.", "Answer from your own terminal.");
  if (!target) throw badInput("No rule can tell this call from others.", `${once}.`);
  const { tool, command } = target;
  if (always === "tool") return { tool };
  if (always === true) {
    const rule = suggestRule(target);
    if (rule) return rule;
    throw badInput(
      "No prefix is safe to suggest for this command.",
      `${once}, name a prefix, or allow all of ${tool}.`,
    );
  }

  if (typeof always?.prefix !== "string") throw badInput("That is not a rule.", 'Give true, "tool" or { prefix }.');
  if (command === undefined) throw badInput(`${tool} runs no shell command, so it has no prefix.`, "Allow the tool.");
  const prefix = always.prefix.trim().replace(/[ \t]+/g, " ");
  const shown = JSON.stringify(clip(prefix, 80));
  if (!isValidPrefix(prefix)) {
    const hint = "Give plain words, such as 'npm test', that start with no variable and no wrapper such as sudo or sh.";
    throw badInput(`${shown} cannot be a prefix.`, hint);
  }
  if (allows([{ tool, prefix }], target)) return { tool, prefix };
  throw badInput(
    `The prefix ${shown} does not allow this command.`,
    `Each part must start with those whole words, and have no substitution or redirection. ${once}, or name another.`,
  );
}
