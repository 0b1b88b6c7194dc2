import { AsyncLocalStorage } from "node:async_hooks";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { call } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { createWorld, until } from "../support/world.ts";
import { createProgram, gate, startScript, tool } from "./program.ts";

test("a guest's prompt behind an admin's has its own context, and never the admin's async storage", async () => {
  const [user, held, seen] = [new AsyncLocalStorage(), gate(), []];
  const look = tool("look", async (_, { runContext }) => {
    seen.push([runContext.role, user.getStore()]);
    runContext.role = "changed";
    await held.opened;
    return "Looked.";
  });
  const onSessionEnd = ({ runContext }) => seen.push([`end of ${runContext.role}`, user.getStore()]);
  await using program = await createProgram({ tools: [look], hooks: { onSessionEnd } });
  const { provider, session } = program;
  provider.reply(call("look"), call("look"), "One.", call("look"), "Two.");
  const as = (role, act) => user.run(role, act, { runContext: { role } });

  const admin = as("admin", (options) => session.prompt("First", options));
  await until(() => seen.length === 1);
  await as("intruder", (options) => session.steer("Also this", options));
  const guest = as("guest", (options) => session.prompt("Second", options));
  held.open();
  expect([(await admin).text, (await guest).text]).toEqual(["One.", "Two."]);
  expect(seen).toEqual(["admin", "admin", "end of admin", "guest", "end of guest"].map((role) => [role, undefined]));
});

test.each(dialects)(
  "on %s, it reaches tools, hooks and subagents in another process, and nothing else",
  async (dialect) => {
    const seen = [];
    const note = (who) => (context) => void seen.push([who, context.runContext]);
    const child = { name: "child", tools: [tool("inner", (_, context) => note("subagent")(context))] };
    const definition = {
      tools: [tool("pay", (_, context) => note("tool")(context))],
      approve: ["pay"],
      subagents: [child],
      hooks: { onSessionEnd: note("hook") },
    };
    await using database = await createDatabase(dialect);
    await using program = await createProgram(definition, {
      env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl },
    });
    const { provider, world } = program;
    provider.reply(call("pay"), call("subagent", { agent: "child", prompt: "Go" }), call("inner"), "Inner.", "Paid.");
    const runContext = { user: "quokka", kind: "assistant", list: [1, null, "\0"] };
    await program.session.prompt("Pay", { runContext: { ...runContext, absent: undefined } });
    await program.offshoot.close();

    const offshoot = await program.openAnother();
    const session = await offshoot.getSession("s");
    expect((await session.approve()).text).toBe("Paid.");
    provider.reply("Nothing.");
    await session.prompt("And now?");
    expect(seen).toStrictEqual([
      ["tool", runContext],
      ["subagent", runContext],
      ["hook", runContext],
      ["hook", undefined],
    ]);

    const file = join(world.root, "s.offshoot");
    await session.export(file, { keepSecrets: true });
    const exported = gunzipSync(readFileSync(file)).toString();
    expect(exported).toContain("Paid.");
    expect(JSON.stringify([provider.requests, await session.entries(), exported])).not.toContain("quokka");
    expect(await offshoot.search("quokka")).toEqual([]);
  },
);

test("a context that is not JSON, or is too large, is refused before anything is stored", async () => {
  await using program = await createProgram();
  const cycle = { self: {} };
  cycle.self = cycle;
  const huge = Array.from({ length: 60 }).reduce((inner) => [inner, inner], 0);
  const refusals = [
    [{ when: new Date() }, "its 'when' is an instance of Date"],
    [{ ids: new Set() }, "an instance of Set"],
    [() => {}, "it is a function"],
    [[undefined], "its '0' is undefined"],
    [{ cents: 1n }, "a bigint"],
    [{ share: Number.NaN }, "NaN"],
    [cycle, "circular"],
    ["é".repeat(33_000), "is over 64"],
    [huge, "is over 64"],
  ];
  for (const [runContext, why] of refusals)
    await expect(program.session.prompt("Go", { runContext })).rejects.toMatchObject({
      code: "bad_input",
      message: expect.stringContaining(why),
      hint: expect.stringMatching(/^(Use only|Pass ids)/),
    });
  expect(await program.session.info()).toMatchObject({ status: "idle", title: "" });
});

test("over HTTP, a message with a context queues as a run of its own", async () => {
  const [held, seen] = [gate(), []];
  const look = tool("look", (_, { runContext }) => seen.push(runContext) && held.opened);
  await using program = await createProgram({ tools: [look] });
  await using server = await serveInProcess(program.world);
  for (const [name, agent] of scopeOf(program.offshoot).runtime.agents) server.scope.runtime.agents.set(name, agent);
  const { sessions } = server.client;
  program.provider.reply(call("look"), "One.", call("look"), "Two.");
  await sessions.prompt("s", "First", { runContext: { role: "admin" } });
  await until(() => seen.length === 1);
  await sessions.prompt("s", "Second", { runContext: { role_name: "guest" } });
  await expect(sessions.prompt("s", "Third", { runContext: "x".repeat(70_000) })).rejects.toMatchObject({
    status: 400,
  });
  held.open();
  await server.settled("s");
  expect(seen).toEqual([{ role: "admin" }, { role_name: "guest" }]);
});

test("a package that is first imported during a request does not keep that request's async storage", async () => {
  await using world = await createWorld({ git: false });
  world.provider.reply(call("look"), "Done.");
  await using script = startScript(
    world,
    `import { AsyncLocalStorage } from "node:async_hooks";
     import { z } from "zod";
     const storage = new AsyncLocalStorage();
     const { open } = await storage.run("admin", () => import("offshoot"));
     const handler = () => console.log(storage.getStore() ?? "nobody");
     const look = { name: "look", description: "", schema: z.object({}), handler };
     const offshoot = await storage.run("admin", () => open({ agents: [{ name: "helper", tools: [look] }] }));
     const session = await offshoot.createSession({ agent: "helper" });
     await storage.run("admin", () => session.prompt("Go"));
     await offshoot.close();`,
  );
  expect(await script.done).toMatchObject({ code: 0, stdout: "nobody\n" });
});

test("an extension's handlers get the context of the run that their event is about", async () => {
  await using program = await createProgram({ tools: [tool("look", () => "Seen.")] });
  const seen = [];
  const watch = (api) => {
    for (const name of ["session_start", "input", "tool_call", "agent_end"])
      api.on(name, (_, { runContext }) => void seen.push(`${name} ${runContext}`));
  };
  const session = await (await program.openAnother(undefined, { extensions: [watch] })).getSession("s");
  program.provider.reply(call("look"), "One.", call("look"), "Two.", "Three.");
  await Promise.all(["admin", "guest", undefined].map((runContext) => session.prompt("Go", { runContext })));
  expect(seen).toEqual([
    "session_start undefined",
    ...["input admin", "tool_call admin", "agent_end admin"],
    ...["input guest", "tool_call guest", "agent_end guest"],
    ...["input undefined", "agent_end undefined"],
  ]);
});
