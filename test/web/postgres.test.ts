import { describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { textAt, write } from "../support/world.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "./browser.ts";

const button = (within, name) => within.getByRole("button", { name, exact: true });

describe.skipIf(!dialects.includes("postgres") || !has("Chromium", hasChromium))("the board on PostgreSQL", () => {
  test("a task is run, reviewed, forked, rewound, found, stepped through, merged, deleted and brought back", async () => {
    await using database = await createDatabase("postgres");
    const board = await startBoard({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    await using _ = { [Symbol.asyncDispose]: board.close };
    const { world, client } = board;
    await client.repositories.add(world.repo);
    await using page = await board.open("/");
    const dialog = page.getByRole("dialog");
    const message = (text) => page.getByRole("article").filter({ hasText: text });
    const tab = (name) => page.getByRole("tab", { name }).click();
    const hasAdded = (...lines) => becomes(() => page.locator("ins").allTextContents(), lines);
    const idle = () => becomes(async () => (await client.tasks.get("1")).state, "idle");

    world.provider.reply(write("a", "one\n"), say("Wrote one."));
    await button(page, "New task").click();
    await dialog.getByLabel("Title").fill("Count");
    await button(dialog, "Create and start").click();
    await page.getByRole("region", { name: "Review", exact: true }).getByRole("link", { name: "Count" }).click();

    await tab("Changes");
    await button(page, "Add a comment on line 1").click();
    await page.getByLabel("Comment on line 1", { exact: true }).fill("Count quokkas");
    await button(page, "Add comment").click();
    world.provider.reply(write("a", "two\n"), say("Wrote two."));
    await button(page, "Send 1 comment").click();
    await button(dialog, "Send").click();
    await hasAdded("two");
    await shows(page.getByText("Outdated"));
    await idle();
    expect(world.provider.requests.at(-1).text).toContain("Count quokkas");

    await tab("Session 1");
    await button(message("Wrote two."), "Fork from here").click();
    await dialog.getByLabel("Prompt").fill("Count wombats");
    world.provider.reply(say("None here."));
    await button(dialog, "Fork and run").click();
    await shows(message("None here."));
    await shows(message("Wrote two."));
    await idle();

    await page.goto("/t/1");
    await tab("Session 1");
    await button(message("Count quokkas"), "Rewind to here").click();
    await hasAdded("two");
    await button(dialog, "Rewind").click();
    await hides(message("Wrote two."));

    await page.goto("/s");
    await page.getByLabel("Search conversations").fill("wombats");
    const rows = page.getByRole("list", { name: "Sessions" }).getByRole("link");
    await becomes(() => rows.locator("mark").allTextContents(), ["wombats"]);
    await rows.click();
    await shows(page.locator("article[aria-current]").getByText("Count wombats"));
    await tab("Timeline");
    const steps = page.getByRole("option").filter({ has: page.getByRole("img", { name: "Write" }) });
    await steps.first().click();
    await hasAdded("one");
    await steps.last().click();
    await hasAdded("two");

    await page.goto("/t/1/changes");
    await hasAdded("one");
    await button(page, "Merge").click();
    await button(dialog, "Merge").click();
    await shows(page.getByText("Merged into main"));
    expect(textAt(world.repo, "a")).toBe("one\n");

    await button(page, "Actions for #1").click();
    await page.getByRole("menuitem", { name: "Delete" }).click();
    await button(dialog, "Delete").click();
    await page.waitForURL(/\/\?workflow=/);
    expect((await client.tasks.list()).data).toEqual([]);
    await button(page, "Undo").click();
    await page.getByRole("link", { name: "Count", exact: true }).click();
    await tab("Session 1");
    await shows(message("Wrote one."));
    expect(textAt(world.home, "offshoot.db")).toBeUndefined();
  });
});
