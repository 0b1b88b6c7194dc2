// The commands that change how a session runs. The session remembers each choice.
import { describeRule } from "../../../core/allow/rules.ts";
import { badInput } from "../../../core/errors.ts";
import { thinkingLevels } from "../../../models/thinking.ts";
import { usableModels } from "../../../sessions/lifecycle/usable-models.ts";
import { warningRows } from "../draw/reports.ts";
import type { Choice, Question } from "../input/dialogs.ts";
import { operate } from "../sessions.ts";
import { type CommandContext, say } from "./context.ts";

/** Asks for one of `choices`, starting on the current one. */
function pick({ dialogs }: CommandContext, current: string | undefined, question: Question & { choices: Choice[] }) {
  const choices = question.choices.map((each) =>
    each.value === current ? { ...each, detail: ["current", each.detail].filter(Boolean).join(" · ") } : each,
  );
  const start = Math.max(
    0,
    choices.findIndex(({ value }) => value === current),
  );
  return dialogs.ask({ placeholder: "type to search", ...question, choices, start });
}

export async function changeModel(context: CommandContext, given: string): Promise<void> {
  const { host, chosen } = context;
  const model = given || (await pickModel(context));
  if (!model) return;
  context.keep(model);
  const now = await host.session.configure({ model });
  chosen.model = now.model;
  // The default agent takes over from one that has a model of its own.
  if (now.agent === "default" && chosen.agent) chosen.agent = now.agent;
  say(context, `The model is now ${now.model}.`);
}

async function pickModel(context: CommandContext): Promise<string | undefined> {
  const { offshoot, host, signal, print } = context;
  const current = (await host.session.info()).model;
  const { models, notes } = await operate(offshoot, host.session, (runtime, session) =>
    usableModels(runtime, session, signal),
  );
  print(warningRows(notes));
  const choices = [...new Set([current, ...models])].map((value) => ({ value, label: value }));
  return pick(context, current, {
    title: "Which model?",
    choices,
    takesText: true,
    placeholder: "type to search, or any provider/id",
  });
}

export async function changeAgent(context: CommandContext, given: string): Promise<void> {
  const { host, chosen } = context;
  const before = await host.session.info();
  const agent = given || (await pickAgent(context, before.agent));
  if (!agent) return;
  const now = await host.session.configure({ agent });
  chosen.agent = agent;
  if (now.model !== before.model) delete chosen.model;
  say(context, `The agent is now ${now.agent}${now.model === before.model ? "" : `, with the model ${now.model}`}.`);
}

async function pickAgent(context: CommandContext, current: string): Promise<string | undefined> {
  const agents = await context.offshoot.listAgents({ repo: context.repo });
  const choices = agents.map(({ name, description }) => ({ value: name, label: name, detail: description }));
  return pick(context, current, { title: "Which agent?", choices });
}

export async function changeThinking(context: CommandContext, given: string): Promise<void> {
  const { offshoot, host, chosen } = context;
  const current = await operate(offshoot, host.session, (_, { settings }) => settings.thinking);
  const choices = thinkingLevels.map((value) => ({ value, label: value }));
  const title = `How hard should the model think?${current ? "" : " It now uses its own default."}`;
  const answer = given || (await pick(context, current, { title, choices }));
  if (!answer) return;
  const thinking = thinkingLevels.find((level) => level === answer);
  if (!thinking) throw badInput(`There is no level '${answer}'.`, `Use one of ${thinkingLevels.join(", ")}.`);
  await host.session.configure({ thinking });
  chosen.thinking = thinking;
  say(context, `Thinking is now ${thinking}.`);
}

export async function allowed(context: CommandContext): Promise<void> {
  const { session } = context.host;
  const rules = await session.allowed();
  if (rules.length === 0) return say(context, 'This session has no "always allow" rules.');
  const choices = rules.map((rule, index) => ({ value: String(index), label: describeRule(rule) }));
  const picked = await context.dialogs.ask({ title: "Always allowed", choices, enter: "revoke", escape: "close" });
  const rule = picked === undefined ? undefined : rules[Number(picked)];
  if (!rule) return;
  await session.revoke(rule);
  say(context, `You will be asked again about ${describeRule(rule)}.`);
}
