import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { call, calls, say } from "../support/provider/index.ts";
import { bash } from "../support/world.ts";
import { becomes, hasChromium, shows, startBoard } from "./browser.ts";

const file = "src/a & b.ts";
const prompt = "Add a <b>limit</b>";

describe.skipIf(!has("Chromium", hasChromium))("blame on the board", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({ files: { [file]: "const mine = 0;\n" } });
  });
  afterAll(() => board?.close());

  test("a line leads to its step, from a diff, and from the checkout once the step is merged and rewound", async () => {
    const { client, world } = board;
    const command = `printf 'const limit = 1;\\nconst delay = 2;\\n' >> '${file}'`;
    // So much follows the step that it is far from the end of the conversation.
    const later = calls(...Array.from({ length: 40 }, (_, index) => call("glob", { pattern: `${index}` })));
    world.provider.reply(bash(command), later, say("Done.\n\n".repeat(40)));
    await world.json("run", "--name", "limits", prompt);

    await using page = await board.open("/s/limits/changes");
    const lines = page.getByRole("region", { name: `Lines of ${file}` });
    const linked = page.locator("article[aria-current]");
    async function followLine() {
      await shows(page.getByText("2 of 3 lines traced to a step"));
      await becomes(
        () => lines.locator("code").allTextContents(),
        ["const mine = 0;", "const limit = 1;", "const delay = 2;"],
      );
      expect(await lines.getByRole("link").allTextContents()).toEqual([`limits#3${prompt}`, "", ""]);
      await lines.getByRole("link", { name: "Open the step that wrote line 3" }).click();
      await becomes(() => linked.locator("pre").first().textContent(), command);
      const isOnScreen = ({ y }) => y > 0 && y < page.viewportSize().height;
      await becomes(async () => isOnScreen(await linked.boundingBox()), true);
    }
    await page.getByRole("link", { name: "Blame" }).click();
    await followLine();

    await client.sessions.merge("limits", { squash: true });
    await client.sessions.rewind("limits", { before: 1 });
    await page.goto("/s");
    await page.getByRole("button", { name: "Blame a file" }).click();
    await page.getByLabel("File").fill("src");
    await page.keyboard.press("Enter");
    await shows(page.getByText("src is a folder"));
    await page.getByLabel("File").fill(file);
    await page.keyboard.press("Enter");
    await page.reload();
    await followLine();
    await shows(page.getByText("A rewind left this attempt behind"));
  });
});
