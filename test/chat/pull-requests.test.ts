import { expect, test } from "vitest";
import { testForge } from "../support/forge/index.ts";
import { hang } from "../support/provider/index.ts";
import { createWorld, textAt, write } from "../support/world.ts";
import { startChat } from "./in-process.ts";
import { keys } from "./terminal.ts";

test("/pr publishes only a draft that was agreed to, and follows the pull request", async () => {
  await using world = await createWorld();
  await using forge = await testForge("github");
  await forge.connect(world);
  await using chat = await startChat(world);
  const pushed = () => forge.refAt("refs/heads/session/s");
  world.provider.reply(write("b", "1\n"), "Counted.", "Count to one\n\nIt starts the count.");
  await chat.send("count", "Counted.");
  await chat.send("/pr status", /s has no pull request\.\nHint: Open one with .?\/pr\b/);

  chat.type("\x15/pr stauts\r");
  await chat.sees(/│ stauts.*open this pull request\?/s);
  await chat.send("n", "Nothing has changed.");
  chat.type("/pr\r");
  await chat.sees(/│ It starts the count\..*open this pull request\?/s);
  expect(pushed()).toBeUndefined();
  await chat.send("a", /Pull request #1 is open:\n {2}http\S+\/pull\/1\n.*session\/s #1/s);
  const opened = { title: "Count to one", body: "It starts the count.", isDraft: true };
  expect(await forge.pullRequests()).toMatchObject([opened]);

  await forge.review(1, { verdict: "changes_requested", body: "Make it two." });
  await forge.setCheck(pushed(), { name: "unit" });
  await chat.send("/pr status", /#1 open {2}Count to one.*check +failed: unit\n +review +changes requested/s);
  world.provider.reply(write("b", "2\n"), hang("Nearly"));
  chat.type("/pr feedback\r");
  await chat.sees("Nearly\n");
  expect(world.provider.requests.at(-1).text).toContain("Make it two.");
  chat.type(keys.escape);
  await chat.rests("The run was stopped.");
  await chat.send("/pr --feedback", "has had all the comments");

  await chat.send("/push", /Pushed \w+ to session\/s on origin/);
  expect(world.git("show", `${pushed()}:b`)).toBe("2");
  chat.type("/pr Count to two\r");
  await chat.sees("give #1 this text?");
  await chat.send("y");
  await chat.send("/pr", /(#1 is open.*){3}/s);
  expect(await forge.pullRequests()).toMatchObject([{ ...opened, title: "Count to two" }]);

  await using other = await startChat(world, { pr: 1, name: "other" });
  await other.rests("pull request #1");
  expect(textAt(await other.host.session.path(), "b")).toBe("2\n");
  await other.send("!echo 3 > b", "It changed b.");
  await other.send("/push", "to session/s on origin");
  expect(world.git("show", `${pushed()}:b`)).toBe("3");
  await other.send("/new");
  expect((await other.host.session.info()).pullRequest).toBeFalsy();
  expect(textAt(await other.host.session.path(), "b")).toBeUndefined();
});
