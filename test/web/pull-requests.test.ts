import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { testForge } from "../support/forge/index.ts";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash } from "../support/world.ts";
import { becomes, hasChromium, shows, startBoard } from "./browser.ts";

describe.skipIf(!has("Chromium", hasChromium))("pull requests on the board", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  let forge: Awaited<ReturnType<typeof testForge>>;
  beforeAll(async () => {
    forge = await testForge("github");
    board = await startBoard({ files: { a: "0\n" } }, forge.connect);
  });
  afterAll(() => Promise.all([board?.close(), forge?.[Symbol.asyncDispose]()]));
  const button = (within, name) => within.getByRole("button", { name, exact: true });

  test("a task's is opened, reviewed, continued in a session of its own, and merged on the forge", async () => {
    const { client, world } = board;
    const { id: repository_id } = await client.repositories.add(world.repo);
    world.provider.reply(bash("echo 1 > a"), say("Done."));
    const { id } = await client.tasks.create({ title: "Count", repositories: [{ repository_id }], start_agent: true });
    const idle = () => becomes(async () => (await client.tasks.get(id)).state, "idle");
    await idle();

    await using page = await board.open(`/t/${id}`);
    const dialog = page.getByRole("dialog");
    world.provider.reply(say("Count to <b>one</b>\n\nZero was too low."));
    await button(page, "Pull request").click();
    await shows(dialog.getByText("Drafted by the model."));
    await dialog.getByLabel("Branch").fill("count");
    await page.keyboard.press("Escape");
    world.provider.reply(say("Count to <b>one</b>\n\nZero was too low."));
    await button(page, "Pull request").click();
    await shows(dialog.getByText("Drafted by the model."));
    await button(dialog, "Open").click();
    await shows(page.getByRole("link", { name: "Count to <b>one</b>" }));
    expect(await forge.pullRequests()).toMatchObject([
      { title: "Count to <b>one</b>", body: "Zero was too low.", branch: "count" },
    ]);

    await forge.review(1, { verdict: "changes_requested", body: "Make it two." });
    await forge.setCheck(await forge.refAt("refs/heads/count"), { name: "unit", summary: "Expected 2" });
    await button(page, "Pull request").click();
    await becomes(() => dialog.getByRole("listitem").allTextContents(), ["unitFailed", "@writerChanges requested"]);
    world.provider.reply(bash("echo 2 > a"), say("It is two now."));
    // The first answer is lost, and the second try is told what the first did.
    const cutAnswer = (route) => route.fetch().then(() => route.abort("connectionreset"));
    await page.route("**/feedback", cutAnswer, { times: 1 });
    await button(dialog, "Send feedback").click();
    await shows(page.getByText("The agent has the feedback."));
    await shows(page.getByText("It is two now."));
    expect(JSON.stringify(world.provider.requests.at(-1).body)).toContain("Make it two.");
    await idle();

    await forge.commit("count", { b: "theirs\n" });
    await button(page, "Pull request").click();
    await button(dialog, "Push new work").click();
    await shows(dialog.getByText("Bring them in with “Sync with a branch” (origin/count)"));
    await button(dialog, "Cancel").click();
    await page.getByRole("button", { name: /^Actions for/ }).click();
    await page.getByRole("menuitem", { name: "Sync with a branch" }).click();
    await dialog.getByLabel("Branch").fill("origin/count");
    await button(dialog, "Sync").click();
    await shows(page.getByText("Brought in what is new on origin/count."));
    await button(page, "Pull request").click();
    await button(dialog, "Push new work").click();
    await shows(page.getByText("The pull request has all the work."));
    expect(world.git("show", `${await forge.refAt("refs/heads/count")}:a`)).toBe("2");

    await page.goto("/s");
    await button(page, "New session").click();
    await dialog.getByLabel("Prompt").fill("Read it");
    await dialog.getByLabel("Start from").fill("#1");
    world.provider.reply(bash("cat a b"), say("Read."));
    await button(dialog, "Start").click();
    await shows(page.getByText("Read.", { exact: true }));
    expect(JSON.stringify(world.provider.requests.at(-1).body)).toContain("2\\ntheirs");
    await shows(button(page, "#1 changes requested"));

    await forge.merge(1, "squash");
    await page.goto("/");
    // The server asks the forge by itself, but only every so often.
    await client.sessions.pullRequestStatus((await client.tasks.get(id)).session_id);
    await shows(page.getByRole("region", { name: /^Done/ }).getByText("#1 merged"));
  });
});
