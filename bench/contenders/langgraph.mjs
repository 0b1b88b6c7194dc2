import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { AIMessage, HumanMessage, ToolMessage } from "@langchain/core/messages";
import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { messageText } from "./work.mjs";

function openGraph(folder, count, onTurn) {
  const checkpointer = SqliteSaver.fromConnString(join(folder, "graph.db"));
  let turn = 0;
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", () => {
      const tool_calls = ++turn <= count ? [{ id: `c${turn}`, name: "noop", args: {} }] : [];
      return { messages: [new AIMessage({ content: messageText(turn), tool_calls })] };
    })
    .addNode("tool", async () => ({ messages: [new ToolMessage(await onTurn(), `c${turn}`)] }))
    .addEdge(START, "model")
    .addConditionalEdges("model", () => (turn <= count ? "tool" : END))
    .addEdge("tool", "model")
    .compile({ checkpointer });
  return { graph, db: checkpointer.db };
}

const thread = (thread_id) => ({ configurable: { thread_id } });

export async function runTurns(folder, count, onTurn) {
  const { graph, db } = openGraph(folder, count, onTurn);
  await graph.invoke({ messages: [new HumanMessage("Go.")] }, { ...thread("bench"), recursionLimit: 3 * count });
  db.close();
}

export async function openStore(folder) {
  const { graph, db } = openGraph(folder, 0);
  const load = async (id) => (await graph.getState(thread(id))).values.messages;
  async function save(messages) {
    const id = randomUUID();
    await graph.updateState(thread(id), { messages }, "tool");
    return id;
  }
  return {
    add: (texts) => save(texts.map((text, index) => (index % 2 ? new AIMessage(text) : new HumanMessage(text)))),
    load,
    // It has no fork into a thread of its own, and no list of threads. These are what its users write.
    fork: async (id) => save(await load(id)),
    list: () => Array.fromAsync(graph.checkpointer.list({ configurable: {} })),
    close: () => db.close(),
  };
}
