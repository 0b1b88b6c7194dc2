import { describe, expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { createAgentStateManager } from "../../src/session.ts";
import { calls, createCaller, says, shout, throwing, tool } from "./adapter-kit.ts";

const tools = { anyKey: shout };
const shouting = (word) => calls(["shout", { word }]);

describe("a run", () => {
  test("tells the store each message before the next step, and gives back the very message that ended it", async () => {
    const final = new Map([["not", "JSON"]]);
    const lengths = [];
    const noting = (reply) => () => lengths.push(caller.told.length) && reply;
    const caller = createCaller(
      noting({ ...shouting("hi"), usage: { inputTokens: 10, outputTokens: 1 } }),
      noting({ ...says(final), usage: { inputTokens: 20, outputTokens: 2 } }),
    );
    const result = await caller.run({ tools, thread: { mode: "new", threadId: "t" } });
    expect(caller.told).toEqual([
      ["system", "Be brief."],
      ["human", "Go."],
      ["agent", "calling"],
      ["result", "HI", "call-0"],
      ["agent", final],
    ]);
    expect(lengths).toEqual([2, 4]);
    expect(result.finalMessage).toBe(final);
    expect(result).toStrictEqual({
      ...{ threadId: "t", exitReason: "completed", finalMessage: final },
      usage: { turns: 2, totalInputTokens: 30, totalOutputTokens: 3 },
      toolUsage: { inputTokens: 0, outputTokens: 0 },
    });
  });

  test.each([
    [0, 0],
    [1, 1],
    [undefined, 50],
  ])("with maxTurns %s ends after %i turns, each with its results", async (maxTurns, turns) => {
    const caller = createCaller();
    const result = await caller.run({ tools, maxTurns, runAgent: () => shouting("a") });
    expect(result).toMatchObject({ exitReason: "max_turns", finalMessage: null, usage: { turns } });
    expect(caller.results()).toHaveLength(turns);
  });

  test("gives the model, tools and hooks the same context, with the hooks in order", async () => {
    const metadata = { since: new Date(0) };
    const seen = [];
    const note = (name) => (event) => void seen.push([name, event]);
    const names = ["onSessionStart", "onPreToolUse", "onPostToolUse", "onTurnComplete", "onSessionEnd"];
    const caller = createCaller((context) => note("model")(context) ?? calls(["look"]));
    const look = tool("look", (_, context) => note("tool")(context) ?? { toolResponse: "ok", data: 7 });
    const hooks = Object.fromEntries(names.map((name) => [name, note(name)]));
    const { threadId } = await caller.run({ metadata, tools: { look }, hooks });
    expect(seen.map(([name]) => name).join(" ")).toBe(
      "onSessionStart model onPreToolUse tool onPostToolUse onTurnComplete onTurnComplete onSessionEnd",
    );
    for (const [, event] of seen) expect(event).toMatchObject({ threadId, agentName: "clerk", metadata });
    expect(seen[4][1].result).toEqual({ toolResponse: "ok", data: 7, isError: false });
    expect(seen.at(-1)[1]).toMatchObject({ exitReason: "completed", turns: 2 });
  });

  test("passes content parts on as they are, and counts tools' usage apart", async () => {
    const parts = [{ type: "picture", bytes: new Uint8Array([1]) }];
    const draw = tool("draw", () => ({ toolResponse: parts, usage: { inputTokens: 5, outputTokens: 3 } }));
    const caller = createCaller(calls(["draw"], ["draw"]));
    const result = await caller.run({ tools: { draw }, buildContextMessage: async () => parts });
    expect(caller.told[1][1]).toBe(parts);
    expect(caller.results()[0]).toBe(parts);
    expect(result).toMatchObject({ usage: { totalInputTokens: 0 }, toolUsage: { inputTokens: 10, outputTokens: 6 } });
  });

  test("that waits for input keeps its sandbox, and the next run goes on", async () => {
    const caller = createCaller(calls(["ask"]));
    const ask = tool("ask", () => caller.state.waitForInput() ?? "Asked.");
    const options = { tools: { ask }, sandboxOps: caller.sandboxOps };
    const { threadId, sandboxId, ...waiting } = await caller.run(options);
    expect(waiting).toMatchObject({ exitReason: "waiting_for_input", finalMessage: null });
    expect([caller.results(), caller.sandboxes]).toEqual([["Asked."], ["create"]]);
    await caller.run({ ...options, thread: { mode: "continue", threadId }, sandbox: { mode: "continue", sandboxId } });
    expect(caller.ends).toEqual(["waiting_for_input", "completed"]);
    expect(caller.sandboxes).toEqual(["create", "destroy made"]);
  });

  test("that is cancelled leaves every call with a result, and shuts its sandbox down", async () => {
    const stop = new AbortController();
    const hang = tool("hang", (_, { signal }) => {
      stop.abort();
      return new Promise((_, reject) => signal.addEventListener("abort", () => reject(new Error("Cut off."))));
    });
    const caller = createCaller(calls(["hang"], ["hang"]));
    const options = { tools: { hang }, processToolsInParallel: false, sandboxOps: caller.sandboxOps };
    expect(await caller.run({ ...options, signal: stop.signal })).toMatchObject({ exitReason: "cancelled" });
    expect(caller.results()).toEqual(["Cut off.", expect.stringContaining("not run")]);
    expect([caller.ends, caller.sandboxes]).toEqual([["cancelled"], ["create", "destroy made"]]);
  });
});

describe("threads", () => {
  test.each([
    ["by default", {}, () => [["system", "Be brief."]]],
    ["with no system prompt", { appendSystemPrompt: false }, (id) => [["empty", id]]],
    ["forked", { thread: { mode: "fork", threadId: "old" } }, (id) => [["fork", "old", id]]],
  ])("one that begins %s has a new id", async (_, options, opening) => {
    const caller = createCaller();
    const { threadId } = await caller.run(options);
    expect(threadId).toMatch(/^[0-9a-f]{20}$/);
    expect(caller.told).toEqual([...opening(threadId), ["human", "Go."], ["agent", "done"]]);
  });

  test("one that is continued is only appended to", async () => {
    const caller = createCaller();
    const stateManager = createAgentStateManager({ initialState: {} });
    expect((await caller.run({ stateManager, thread: { mode: "continue", threadId: "old" } })).threadId).toBe("old");
    expect(caller.told.map(([kind]) => kind)).toEqual(["human", "agent"]);
  });
});

describe("tools", () => {
  test.each([4, 3])("calls are checked against a schema of Zod %i, and bad ones do not end the run", async (major) => {
    const zod = major === 4 ? z : z3;
    const count = tool("count", ({ n }) => `n=${n}`, { schema: zod.object({ n: zod.number().default(1) }) });
    const caller = createCaller(calls(["count", { n: "x" }], ["missing"], ["count"]));
    expect((await caller.run({ tools: { count } })).finalMessage).toBe("done");
    const invalid = expect.stringContaining("Invalid tool call");
    expect(caller.results()).toEqual([invalid, invalid, "n=1"]);
  });

  test("a call with no id is given one", async () => {
    const caller = createCaller({ message: "", rawToolCalls: [{ name: "shout", args: { word: "a" } }] });
    await caller.run({ tools });
    expect(caller.told[3]).toEqual(["result", "A", expect.stringMatching(/^\w+$/)]);
  });

  test("in a session that has none, calls are ignored", async () => {
    expect(await createCaller(shouting("a")).run()).toMatchObject({ finalMessage: "calling", usage: { turns: 1 } });
  });

  test.each([
    [undefined, "Broken."],
    [{ fallbackContent: "Try later." }, "Try later."],
  ])("one that throws gives the model a result (the hook says %j)", async (answer, content) => {
    const caller = createCaller(calls(["break"]));
    const hooks = { onPostToolUseFailure: () => answer };
    await caller.run({ tools: { a: tool("break", throwing(new Error("Broken."))) }, hooks });
    expect([caller.results(), caller.ends]).toEqual([[content], ["completed"]]);
  });

  test.each([
    [{ skip: true }, /^Skipped/],
    [{ modifiedArgs: { word: "b" } }, /^B$/],
    [{ modifiedArgs: { word: 1 } }, /invalid/],
  ])("onPreToolUse can answer %j", async (answer, content) => {
    const caller = createCaller(shouting("a"));
    await caller.run({ tools, hooks: { onPreToolUse: () => answer } });
    expect(caller.results()).toEqual([expect.stringMatching(content)]);
  });

  test("one that stores its own result finds the reply there, and is not stored twice", async () => {
    const caller = createCaller(calls(["own"]));
    const own = tool("own", () => caller.told.push(["own"]) && { toolResponse: "x", resultAppended: true });
    await caller.run({ tools: { own } });
    expect(caller.told.map(([kind]) => kind)).toEqual(["system", "human", "agent", "own", "agent"]);
  });

  test("they run side by side", async () => {
    let meet = (_) => {};
    const met = new Promise((resolve) => {
      meet = resolve;
    });
    const caller = createCaller(calls(["first"], ["second"]));
    await caller.run({ tools: { a: tool("first", () => met), b: tool("second", () => meet("one") ?? "two") } });
    expect(caller.results().sort()).toEqual(["one", "two"]);
  });

  test("or one after another, on request", async () => {
    const caller = createCaller(calls(["peek"], ["peek"], ["peek"]));
    const peek = tool("peek", () => `${caller.results().length} before`);
    await caller.run({ tools: { peek }, processToolsInParallel: false });
    expect(caller.results()).toEqual(["0 before", "1 before", "2 before"]);
  });
});

describe("sandboxes", () => {
  const from = (mode) => ({ mode, sandboxId: "old" });
  const modes = [
    [undefined, undefined, "made", ["create", "destroy made"]],
    [{ mode: "new" }, "pause", "made", ["create", "pause made"]],
    [undefined, "pause-until-parent-close", "made", ["create", "pause made"]],
    [undefined, "keep", "made", ["create"]],
    [from("continue"), undefined, "old", ["destroy old"]],
    [from("fork"), undefined, "copy", ["fork old", "destroy copy"]],
    [from("inherit"), "destroy", "old", []],
  ];

  test.each(modes)("%j with shutdown %s is %s", async (sandbox, sandboxShutdown, id, done) => {
    const caller = createCaller(calls(["where"]));
    const where = tool("where", (_, { sandboxId }) => sandboxId);
    const result = await caller.run({ tools: { where }, sandboxOps: caller.sandboxOps, sandbox, sandboxShutdown });
    expect([result.sandboxId, caller.results(), caller.sandboxes]).toEqual([id, [id], done]);
  });

  test.each(modes)(
    "%j with shutdown %s ends the same when the model fails",
    async (sandbox, sandboxShutdown, _, done) => {
      const error = new Error("No model.");
      const caller = createCaller(throwing(error));
      await expect(caller.run({ sandboxOps: caller.sandboxOps, sandbox, sandboxShutdown })).rejects.toBe(error);
      expect([caller.ends, caller.sandboxes]).toEqual([["failed"], done]);
    },
  );

  test.each([
    "buildContextMessage",
    ...["appendSystemMessage", "appendHumanMessage", "appendAgentMessage", "appendToolResult"],
    ...["onSessionStart", "onPreToolUse", "onPostToolUse", "onTurnComplete", "onSessionEnd"],
  ])("when %s throws, the run rejects with that, and the sandbox is destroyed", async (name) => {
    const error = Object.assign(new Error("No room."), { code: "ENOSPC" });
    const caller = createCaller(shouting("a"));
    const broken = { [name]: throwing(error) };
    const options = { ...broken, hooks: broken, threadOps: { ...caller.threadOps, ...broken } };
    await expect(caller.run({ tools, sandboxOps: caller.sandboxOps, ...options })).rejects.toBe(error);
    expect(caller.sandboxes).toEqual(["create", "destroy made"]);
    expect(caller.ends).toEqual(name === "onSessionEnd" ? [] : ["failed"]);
  });

  test.each([{ buildContextMessage: () => " " }, { runAgent: () => "text" }])("so too after a bad %o", async (bad) => {
    const caller = createCaller();
    await expect(caller.run({ sandboxOps: caller.sandboxOps, ...bad })).rejects.toMatchObject({ code: "bad_input" });
    expect(caller.sandboxes).toEqual(["create", "destroy made"]);
  });

  test.each(["createSandbox", "destroySandbox"])("when %s throws, the run rejects with that", async (name) => {
    const [caller, error] = [createCaller(), new Error("Down.")];
    await expect(caller.run({ sandboxOps: { ...caller.sandboxOps, [name]: throwing(error) } })).rejects.toBe(error);
  });

  test("a new one gets the skills' files, and its stateUpdate is there for the prompt", async () => {
    let offered = [];
    let asked = {};
    const caller = createCaller((_, { tools }) => {
      offered = tools;
      return calls(["skill", { name: "tax" }]);
    });
    const createSandbox = async (options) => {
      asked = options;
      return { sandboxId: "made", stateUpdate: { tree: "a.txt" } };
    };
    await caller.run({
      sandboxOps: { ...caller.sandboxOps, createSandbox },
      skills: [{ name: "tax", description: "Sums", instructions: "Add up.", resourceContents: { "a/b.md": "20%" } }],
      buildContextMessage: () => `Files: ${caller.state.get("tree")}`,
    });
    expect(asked).toEqual({ initialFiles: { "skills/tax/a/b.md": "20%" } });
    expect(offered).toMatchObject([{ name: "skill", description: expect.stringContaining("- tax: Sums") }]);
    expect(caller.told[1]).toEqual(["human", "Files: a.txt"]);
    expect(caller.results()).toEqual([expect.stringMatching(/skills\/tax.*Add up\./s)]);
  });
});

test.each([
  [{ tools: { a: shout, b: shout } }, "two tools named 'shout'"],
  [{ tools: { a: { ...shout, schema: {} } } }, "no Standard Schema"],
  [{ thread: { mode: "continue" } }, "needs a threadId"],
  [{ thread: { mode: "resume", threadId: "t" } }, "thread.mode cannot be"],
  [{ sandbox: { mode: "fork" } }, "needs a sandboxId"],
  [{ sandbox: { mode: "fork", sandboxId: "old" }, sandboxOps: undefined }, "cannot fork sandbox"],
  [{ sandbox: { mode: "continue", sandboxId: "old" }, sandboxOps: undefined }, "cannot continue sandbox"],
  [{ sandboxOps: { createSandbox: throwing(new Error("Called.")) } }, "no destroySandbox"],
  [{ sandboxShutdown: "burn" }, "sandboxShutdown cannot be"],
  [{ threadOps: {} }, "threadOps has no"],
  [{ maxTurns: -1 }, "maxTurns cannot be"],
  [{ offshoot: {} }, "not an open Offshoot"],
  [{ stateManager: createAgentStateManager({ initialState: { systemPrompt: " " } }) }, "No system prompt"],
])("bad input %# is refused before anything is made", async (options, words) => {
  const caller = createCaller();
  const refusal = { name: "OffshootError", code: "bad_input", message: expect.stringContaining(words) };
  await expect(caller.run({ sandboxOps: caller.sandboxOps, ...options })).rejects.toMatchObject(refusal);
  expect([caller.told, caller.sandboxes, caller.ends]).toEqual([[], [], []]);
});
