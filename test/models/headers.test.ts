import { inspect } from "node:util";
import { expect, test } from "vitest";
import { withoutSecrets } from "../../src/core/environment.ts";
import { secretsInEnvironment } from "../../src/core/secrets/values.ts";
import { callModel } from "../../src/models/call.ts";
import { environmentFor } from "../../src/models/setup/endpoints.ts";
import { defaultModelId, resolveModel } from "../../src/models/setup/resolve.ts";
import { httpError, models, startProvider } from "../support/provider/index.ts";
import { converse, requestFor, thread, user } from "./support.ts";

const custom = "X-Gateway: 9f8e7d6c5b4a39281706\r\n\r\nanthropic-beta: mine-2026-01-01\nX-Team: platform-engineering\n";

test("ANTHROPIC_AUTH_TOKEN alone chooses Claude, and is sent as a Bearer token", async () => {
  await using provider = await startProvider();
  const env = {
    ANTHROPIC_API_KEY: "",
    ANTHROPIC_AUTH_TOKEN: provider.key,
    ANTHROPIC_BASE_URL: `${provider.url}/anthropic`,
  };
  provider.reply("Hello.");
  await callModel(await resolveModel(defaultModelId(env), env), requestFor(thread(user("Hi"))));
  expect(provider.requests[0].headers.authorization).toBe(`Bearer ${provider.key}`);
  expect(provider.requests[0].headers).not.toHaveProperty("x-api-key");
});

test("the workspace and the custom headers are sent, and a key wins over a token", async () => {
  const env = { ANTHROPIC_WORKSPACE_ID: "wrkspc_01", ANTHROPIC_CUSTOM_HEADERS: custom, ANTHROPIC_AUTH_TOKEN: "old" };
  await using talk = await converse(models.anthropic, { env, workspace: "wrkspc_01" });
  talk.add(user("Hi"));
  await talk.turn("Hello.");
  const { headers } = talk.requests[0];
  expect(headers).toMatchObject({ "x-gateway": "9f8e7d6c5b4a39281706", "x-team": "platform-engineering" });
  expect(headers["anthropic-beta"].split(",")).toEqual(
    expect.arrayContaining(["mine-2026-01-01", expect.stringMatching(/binding/)]),
  );
  expect(headers).not.toHaveProperty("authorization");
});

test("a key for several workspaces, with none named, fails with the variable to set", async () => {
  await using talk = await converse(models.anthropic, { workspace: "wrkspc_01" });
  talk.add(user("Hi"));
  await expect(talk.turn([])).rejects.toMatchObject({ hint: expect.stringContaining("Set ANTHROPIC_WORKSPACE_ID") });
  expect(talk.refusals).toHaveLength(1);
});

test.each([
  ["ANTHROPIC_CUSTOM_HEADERS", "a: b\nhunter2hunter2", "Line 2 of ANTHROPIC_CUSTOM_HEADERS is not a header."],
  ["ANTHROPIC_CUSTOM_HEADERS", "x-key: hunter2…", "Line 1 of ANTHROPIC_CUSTOM_HEADERS is not a header."],
  ["ANTHROPIC_WORKSPACE_ID", '"wrkspc_01"', "ANTHROPIC_WORKSPACE_ID is not a workspace's id."],
])("%s of %j is refused before any request", async (name, value, message) => {
  await expect(resolveModel(models.anthropic, { ANTHROPIC_API_KEY: "k", [name]: value })).rejects.toMatchObject({
    message,
  });
});

test("a custom header's value is kept from errors and from commands, and is masked", async () => {
  const env = { ANTHROPIC_CUSTOM_HEADERS: `${custom}Helicone-Auth: Bearer only-plain-words` };
  await using talk = await converse(models.anthropic, { env });
  talk.add(user("Hi"));
  const error = await talk.turn(httpError(403, "No access for 9f8e7d6c5b4a39281706")).catch((thrown) => thrown);
  expect(error.message).toContain("No access for [key]");
  expect(inspect(error, { depth: 9 })).not.toContain("9f8e7d6c");
  expect(withoutSecrets({ ...env, ANTHROPIC_AUTH_TOKEN: "t" })).toEqual({});
  expect(secretsInEnvironment(env).map(({ value }) => value)).toEqual(["9f8e7d6c5b4a39281706", "only-plain-words"]);
});

test("a server with a key of its own gets nothing of the user's account", async () => {
  await using provider = await startProvider();
  const users = { ANTHROPIC_AUTH_TOKEN: "t", ANTHROPIC_WORKSPACE_ID: "wrkspc_01", ANTHROPIC_CUSTOM_HEADERS: custom };
  const env = environmentFor(
    { provider: "anthropic", baseUrl: `${provider.url}/anthropic`, apiKey: provider.key },
    users,
  );
  provider.reply("Hello.");
  await callModel(await resolveModel(models.anthropic, env), requestFor(thread(user("Hi"))));
  expect(Object.keys(provider.requests[0].headers).join()).not.toMatch(/authorization|workspace|gateway/);
});
