// The commands that change how a session runs. The session remembers each choice.
import { badInput } from "../../../core/errors.ts";
import { thinkingLevels } from "../../../models/thinking.ts";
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
  const { offshoot, host } = context;
  const current = (await host.session.info()).model;
  const used = new Set([current, ...(await offshoot.listSessions()).map(({ model }) => model)]);
  const choices = [...used].map((value) => ({ value, label: value }));
  return pick(context, current, {
    title: "Which model?",
    choices,
    takesText: true,
    placeholder: "or type any provider/id",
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
  const answer = given || (await pick(context, current, { title: "How hard should the model think?", choices }));
  if (!answer) return;
  const thinking = thinkingLevels.find((level) => level === answer);
  if (!thinking) throw badInput(`There is no level '${answer}'.`, `Use one of ${thinkingLevels.join(", ")}.`);
  await host.session.configure({ thinking });
  chosen.thinking = thinking;
  say(context, `Thinking is now ${thinking}.`);
}
