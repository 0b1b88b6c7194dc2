import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "../web/browser.ts";
import { after, before, files, importWithoutFiles, runHere, stateOf } from "./support.ts";

describe.skipIf(!has("Chromium", hasChromium))("the board", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({ files });
  });
  afterAll(() => board?.close());

  const button = (within, name) => within.getByRole("button", { name, exact: true });
  const message = (page, text) => page.getByRole("article").filter({ hasText: text });

  test("lists what a rewind overwrites in the user's folder, offers to force it, and asks again for the undo", async () => {
    const { world } = board;
    await runHere(world);
    await using page = await board.open("/s/s");
    const dialog = page.getByRole("dialog");
    const listed = () =>
      dialog.getByRole("list", { name: "Overwritten or deleted" }).getByRole("listitem").allTextContents();
    await button(message(page, "change them"), "Rewind to here").click();
    await becomes(listed, [".env", "out"]);

    // These edits come after the preview, so the user has not agreed to lose them.
    writeFiles(world.repo, { a: "mine too\n", b: "mine alone\n" });
    await button(dialog, "Rewind").click();
    await shows(dialog.getByText("Changed both by s and outside it: a."));
    await shows(button(dialog, "Take those back too"));
    expect(await listed()).toEqual([]);
    expect(textAt(world.repo, "a")).toBe("mine too\n");

    await button(dialog, "Take those back too").click();
    await shows(dialog.getByText("and so kept: b."));
    await becomes(() => dialog.locator("del, ins").allTextContents(), ["0", "mine too"]);
    await button(dialog, "Rewind").click();
    await hides(dialog);
    expect([...stateOf(world), textAt(world.repo, "b")]).toEqual([...before, "mine alone\n"]);

    await button(page, "Undo").click();
    await becomes(listed, [".env"]);
    expect(stateOf(world)).toEqual(before);
    await button(dialog, "Undo").click();
    await hides(dialog);
    expect(stateOf(world)).toEqual(["mine too\n", ...after.slice(1)]);
  });

  test("says when a fork's files are not of its moment", async () => {
    await importWithoutFiles(board.world, "theirs");
    await using page = await board.open("/s/theirs");
    await button(message(page, "Done one."), "Fork from here").click();
    await button(page.getByRole("dialog"), "Fork").click();
    await shows(page.getByText("No files were kept with that entry"));
  });
});
