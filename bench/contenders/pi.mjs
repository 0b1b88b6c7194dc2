import { join } from "node:path";
import { createAgentSession, ModelRuntime, SessionManager } from "@earendil-works/pi-coding-agent";
import { instantProvider, piMessage } from "./pi-model.mjs";
import { toolDescription } from "./work.mjs";

export async function runTurns(cwd, count, onTurn) {
  const { provider, model } = instantProvider(count);
  const modelRuntime = await ModelRuntime.create();
  modelRuntime.registerNativeProvider(provider);
  const noop = {
    ...{ name: "noop", label: "noop", description: toolDescription, parameters: { type: "object", properties: {} } },
    execute: async () => ({ content: [{ type: "text", text: await onTurn() }], details: {} }),
  };
  const { session } = await createAgentSession({
    ...{ cwd, agentDir: join(cwd, "agent"), modelRuntime, model, noTools: "builtin", customTools: [noop] },
    sessionManager: SessionManager.create(cwd, cwd),
  });
  await session.prompt("Go.");
  session.dispose();
}

export async function openStore(folder) {
  const opened = new Map();
  return {
    add(texts) {
      const manager = SessionManager.create(folder, folder);
      for (const [index, text] of texts.entries()) manager.appendMessage(piMessage(text, index));
      return manager.getSessionFile();
    },
    load: (file) => SessionManager.open(file).buildSessionContext().messages,
    fork(file) {
      // Forking turns the manager into the fork, so only the first round pays for reading the file.
      const manager = opened.get(file) ?? opened.set(file, SessionManager.open(file)).get(file);
      return manager.createBranchedSession(manager.getLeafId());
    },
    list: () => SessionManager.list(folder, folder),
    close() {},
  };
}
