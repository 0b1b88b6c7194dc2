import { describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { call, calls, say } from "../support/provider/index.ts";
import { becomes, hasChromium, shows, startBoard } from "./browser.ts";

describe.skipIf(!has("Chromium", hasChromium))("search on the board", () => {
  test("finds sessions by last activity, says where each matched, and opens there", async () => {
    const board = await startBoard();
    await using _ = { [Symbol.asyncDispose]: board.close };
    const { world, client } = board;
    const { sessions } = client;
    async function turn(name, prompt, ...replies) {
      world.provider.reply(...replies);
      await sessions.prompt(name, prompt);
      await becomes(async () => (await sessions.get(name)).status, "idle");
    }
    for (const name of ["old", "noisy"]) await sessions.create({ name, title: name });
    await turn("old", "Why is <b>parseDuration</b> slow?", say("It compiles a regex.\n\n".repeat(60)));
    await sessions.fork("old", { name: "fork", title: "fork" });
    await turn("old", "Try a quokka", say("Tried."));
    await sessions.rewind("old", { before: 3 });
    // Each result names the tool that is missing.
    const many = calls(...Array.from({ length: 20 }, () => call("duration", {})));
    await turn("noisy", "Measure", many, say("The duration is long."));

    await using page = await board.open("/s");
    const rows = page.getByRole("list", { name: "Sessions" }).getByRole("link");
    const names = () => rows.locator("code").allTextContents();
    await becomes(names, ["noisy", "old", "fork"]);
    await turn("fork", "And now?", say("Cached."));
    await becomes(names, ["fork", "noisy", "old"]);

    const box = page.getByLabel("Search conversations");
    await box.fill("Duration");
    await becomes(() => rows.locator("mark").allTextContents(), ["Duration", "duration", "Duration"]);
    expect(await rows.first().textContent()).toContain("Prompt #1Why is <b>parseDuration</b> slow?");
    await rows.first().click();
    const linked = page.locator("article[aria-current]");
    await becomes(async () => (await linked.textContent())?.includes("parseDuration"), true);
    await becomes(async () => (await linked.boundingBox()).y > 0, true);
    await page.goBack();

    await box.fill("regex cached");
    await becomes(names, ["fork"]);
    await box.fill("quokka");
    await page.getByText("Prompt #3, rewound").click();
    await shows(page.getByText("A rewind left this attempt behind"));
    await shows(linked.getByText("Try a quokka"));
  });
});
