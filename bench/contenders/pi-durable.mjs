import { join } from "node:path";
import { BACKGROUND_CONTEXT as context } from "@earendil-works/chord/context";
import { createModels } from "@earendil-works/pi-ai/models";
import * as pi from "@earendil-works/pi-durable";
import { openNodeSqliteStorage } from "@earendil-works/pi-durable/storage/sqlite/node";
import { instantProvider, piMessage } from "./pi-model.mjs";
import { toolDescription } from "./work.mjs";

const ownerless = { ownership: { kind: "ownerless" } };

async function openHarness(folder, models = createModels(), registry = pi.createRegistry()) {
  return pi.Harness.open(await openNodeSqliteStorage(join(folder, "pi.db")), { models, registry }, context);
}

export async function runTurns(folder, count, onTurn) {
  const { provider, model } = instantProvider(count);
  const [models, registry] = [createModels(), pi.createRegistry()];
  models.setProvider(provider);
  const noop = pi.defineTool({
    ...{ name: "noop", description: toolDescription, parameters: { type: "object", properties: {} } },
    execute: async () => ({ output: [{ type: "text", text: await onTurn() }] }),
  });
  registry.install(pi.defineExtension({ name: "bench", tools: [noop] }));
  const harness = await openHarness(folder, models, registry);
  const root = await harness.root(context, { agent: { model: { provider: model.provider, modelId: model.id } } });
  await (await root.submit({ type: "input", content: "Go." }, context)).wait(context);
  await harness.close(context);
}

export async function openStore(folder) {
  const harness = await openHarness(folder);
  const newest = async (id, count) =>
    (await (await harness.conversation(id, context)).entries({}, count, undefined, context)).items;
  return {
    async add(texts) {
      const { id } = await harness.createConversation(ownerless, context);
      await harness.commit(async (tx) => {
        for (const [index, text] of texts.entries())
          await tx.appendEntry(index % 2 ? pi.AssistantEntry : pi.UserEntry, id, { model: [piMessage(text, index)] });
      }, context);
      return id;
    },
    load: (id) => newest(id, 1e6),
    loadLast: newest,
    fork: async (id) => (await harness.conversation(id, context)).fork((await newest(id, 1))[0].id, ownerless, context),
    list: async () => (await harness.commit((tx) => tx.scanConversations({}, 1e6), context)).items,
    close: () => harness.close(context),
  };
}
