import { expect, test } from "vitest";
import { diagnose } from "../../src/admin/doctor.ts";
import { checkLive } from "../../src/admin/live-check.ts";
import { call, httpError, models, overloaded, startProvider, unknownModel } from "../support/provider/index.ts";
import { createWorld } from "../support/world.ts";

test("doctor sends nothing, and with --live one small request that has a tool", async () => {
  await using world = await createWorld({ git: false });
  await diagnose({ env: world.env, cwd: world.repo });
  expect([...world.provider.requests, ...world.provider.listings]).toEqual([]);

  world.provider.reply(call("ping"), "I cannot call tools.");
  const { checks } = await world.json("doctor", "--live");
  expect(checks.at(-1)).toMatchObject({
    name: "live",
    status: "ok",
    message: expect.stringContaining("called a tool"),
  });
  expect(world.provider.requests).toMatchObject([{ tools: [{ name: "ping" }], maxOutputTokens: 4_096 }]);
  expect(world.provider.requests[0].tokens).toBeLessThan(100);

  const env = { ANTHROPIC_API_KEY: undefined };
  const other = await world.json("doctor", "--live", "--model", models.chat, { env, exit: 1 });
  expect(other.checks.filter(({ status }) => status === "error")).toMatchObject([
    { name: "live", message: "chat/qwen3 answered, but did not call the tool: it said 'I cannot call tools.'" },
  ]);
});

test("the live check names what failed, and tries once", async () => {
  await using world = await createWorld({ git: false });
  await using provider = await startProvider();
  const gone = await startProvider();
  await gone[Symbol.asyncDispose]();
  const said = (status, message) => httpError(status, { error: { message } });
  const cases = [
    [{ CHAT_API_KEY: "a-wrong-key" }, [], /key .* not accepted.*CHAT_API_KEY/],
    [{ CHAT_BASE_URL: gone.url }, [], /Could not reach.*CHAT_BASE_URL/],
    [{ CHAT_BASE_URL: provider.url }, [], /No route.*CHAT_BASE_URL is the address/],
    [{}, [httpError(200, "<html>", { "content-type": "text/html" })], /a web page.*CHAT_BASE_URL/],
    [{}, [unknownModel()], /does not know the model chat\/qwen3/],
    [{}, [said(400, "registry.ollama.ai/library/gemma:2b does not support tools")], /cannot call tools/],
    [{}, [said(404, "No endpoints found that support tool use.")], /cannot call tools/],
    [{}, [said(400, '"auto" tool choice requires --enable-auto-tool-choice')], /cannot call tools/],
    [{}, [said(500, "tools param requires --jinja flag")], /cannot call tools/],
    [{}, [overloaded()], /qwen3 failed: The server is overloaded/],
  ];
  for (const [changes, answers, expected] of cases) {
    provider.reply(...answers);
    const env = { ...world.env, ...provider.env, ...changes };
    const error = await checkLive({ env, cwd: world.repo }, models.chat).catch((thrown) => thrown);
    expect(`${error.message} ${error.hint}`).toMatch(expected);
  }
  expect(provider.requests).toHaveLength(7);
});
