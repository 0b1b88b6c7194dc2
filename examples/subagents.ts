// An editor hands two questions to a subagent at once, while the program follows the session's events.
import { defineAgent, open } from "offshoot";
import { scriptedModel } from "offshoot/testing";

const realModel = process.env.OFFSHOOT_MODEL;

const researcher = defineAgent({
  name: "researcher",
  description: "Answers one question about a database.",
  model:
    realModel ||
    scriptedModel([
      { when: "SQLite", replies: ["SQLite needs no server."] },
      { when: "PostgreSQL", replies: ["PostgreSQL serves many machines."] },
    ]),
  prompt: "Answer in one sentence.",
});

const asks = (prompt: string) => ({ tool: "subagent", args: { agent: "researcher", prompt } });
const editor = defineAgent({
  name: "editor",
  model:
    realModel ||
    scriptedModel([
      { calls: [asks("What is SQLite best at?"), asks("What is PostgreSQL best at?")] },
      "Start with SQLite, and move when you have a second machine.",
    ]),
  prompt: "Ask the researcher about each choice, then advise in one sentence.",
  subagents: [researcher],
});

await using offshoot = await open({ agents: [editor] });
const session = await offshoot.createSession({ agent: editor });

async function follow() {
  for await (const event of session.events()) {
    if (event.type === "tool_start") console.log(`Calling ${event.tool} ${event.input}`);
    if (event.type === "result") break;
  }
}
const [, result] = await Promise.all([follow(), session.prompt("Should I use SQLite or PostgreSQL?")]);

// Each subagent is a session of its own, which can be read, forked and prompted like any other.
for (const child of await session.children()) console.log(`Found: ${(await child.entries({ last: 1 }))[0]?.text}`);
console.log(result.error?.message ?? result.text);
