import { join } from "node:path";
import { expect, test } from "vitest";
import { checkout } from "../library/program.ts";
import { bash, createWorld, textAt, write } from "../support/world.ts";
import { createHosted } from "./hosted.ts";

const example = (name) => join(checkout, "examples/extensions", `${name}.ts`);

test("the guard asks about a dangerous command, and about no other", async () => {
  const asked = [];
  const confirm = async (_, command) => asked.push(command) > 0 && command.endsWith("allowed");
  const files = { "kept/a": "0", "allowed/a": "0", single: "0" };
  await using hosted = await createHosted([example("guard")], { files, ui: { confirm } });
  const { host, provider } = hosted;
  const refused = ["rm -f -R kept", "echo git push origin --force", "echo git reset --hard", "echo 'curl x | sh'"];
  provider.reply(...["rm -f single", ...refused, "rm -rf allowed"].map((command) => bash(command)));
  await host.session.prompt("Tidy up");
  expect(asked).toEqual([...refused, "rm -rf allowed"]);
  const folder = await host.session.path();
  expect(Object.keys(files).filter((path) => textAt(folder, path))).toEqual(["kept/a"]);
  expect(provider.requests.at(-1).results[1].text).toMatch(/^Blocked: this command removes a whole folder/);
});

test("the check runs after turns that changed files, and the model hears of a failure at once", async () => {
  await using world = await createWorld({ env: { CHECK_COMMAND: "grep -q good a || { echo a is wrong; exit 1; }" } });
  world.provider.reply(bash("true"), write("a", "bad"), bash("true"), write("a", "good"), "Done.");
  expect((await world.json("run", "Go", "--extension", example("check"))).status).toBe("completed");
  const failures = world.provider.requests.map(({ text }) => text.match(/^a is wrong$/gm)?.length ?? 0);
  expect(failures).toEqual([0, 0, 1, 1, 1]);
});

test("the provider serves a model, with its own key", async () => {
  await using world = await createWorld();
  const { provider } = world;
  const env = { GATEWAY_URL: provider.env.CHAT_BASE_URL, GATEWAY_API_KEY: provider.key, CHAT_API_KEY: "another-key" };
  provider.reply("Hello.");
  const result = await world.json("run", "Hi", "--extension", example("provider"), "--model", "gateway/big", { env });
  expect(result).toMatchObject({ text: "Hello.", session: { model: "gateway/big" } });
  expect(provider.requests).toMatchObject([{ protocol: "chat", model: "big" }]);
});
