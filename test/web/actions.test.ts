// What a person does to cards and races: deleting, starting agents, picking a winner, and moving among many cards.
import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { addRepository, atRest } from "../tasks/board.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "./browser.ts";

const button = (within, name) => within.getByRole("button", { name, exact: true });
const column = (page, name) => page.getByRole("region", { name, exact: true });
const card = (within, title) => within.getByRole("article").filter({ hasText: title });

describe.skipIf(!has("Chromium", hasChromium))("actions on the board", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  let page: Awaited<ReturnType<typeof board.open>>;
  /** By model, the replies that it makes before it says that it is done. */
  const replies = {};
  beforeAll(async () => {
    board = await startBoard();
    board.world.provider.respond(({ model, prompt }) => replies[model]?.shift() ?? say(`Done: ${prompt}`));
    page = await board.open("/");
  });
  afterAll(async () => {
    try {
      await page?.[Symbol.asyncDispose]();
    } finally {
      await board?.close();
    }
  });

  const dialog = () => page.getByRole("dialog");
  async function choose({ number }, name) {
    await button(page, `Actions for #${number}`).click();
    await page.getByRole("menuitem", { name }).click();
  }

  test("deleting lists all the work, takes no held Enter or double click for a yes, and can be undone later", async () => {
    const { client, world } = board;
    const path = addRepository(world, "going", { a: "0\n" });
    const repositories = [{ repository_id: (await client.repositories.add(path)).id }];
    world.provider.reply(bash("for n in $(seq 40); do echo $n > file-$n; done"));
    const task = await client.tasks.create({ title: "Forty files", repositories, start_agent: true });
    await atRest(client, task.id);
    const attempts = [];
    page.on("request", (request) => request.method() === "DELETE" && attempts.push(request.url()));
    const holdEnter = async () => {
      for (let repeat = 0; repeat < 3; repeat++) await page.keyboard.down("Enter");
    };

    await button(column(page, "Review"), `Actions for #${task.number}`).click();
    await page.getByRole("menuitem", { name: "Delete" }).focus();
    await holdEnter();
    await page.keyboard.up("Enter");
    await shows(dialog());
    expect(attempts).toHaveLength(0);
    await holdEnter();
    const files = dialog().getByRole("region", { name: "Changed files" }).getByRole("listitem");
    await becomes(() => files.count(), 40);
    await button(dialog(), "Delete with that work").focus();
    await holdEnter();
    await page.keyboard.up("Enter");
    await button(dialog(), "Delete with that work").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    writeFiles((await client.tasks.environment(task.id)).repos[0].worktree_path, { later: "1\n" });
    await button(dialog(), "Delete with that work").click();
    await shows(dialog().getByText("More work has appeared since"));
    expect([await files.count(), attempts.length]).toEqual([41, 2]);
    await button(dialog(), "Delete with that work").click();
    await shows(button(page, "Undo"));

    await page.reload();
    await button(page, "Recently deleted").click();
    await button(dialog(), `Bring back #${task.number}`).click();
    await shows(dialog().getByText("Nothing to bring back"));
    await page.keyboard.press("Escape");
    expect((await client.tasks.diff(task.id)).files).toHaveLength(41);

    renameSync(path, `${path}-away`);
    await choose(task, "Delete");
    await button(dialog(), "Delete").click();
    await shows(dialog().getByText("Its repository is gone"));
    await button(dialog(), "Delete with that work").click();
    await hides(card(page, "Forty files"));
    await button(page, "Undo").click();
    await shows(card(page, "Forty files"));
    renameSync(`${path}-away`, path);
  });

  test("a card gets its column's agent or says why not, and a blocker is passed only on purpose", async () => {
    const { client, world } = board;
    await page.goto("/");
    await button(page, "New task in In Progress").click();
    await page.getByLabel("Title").fill("Added there");
    await button(page, "Create and start").click();
    await shows(card(column(page, "Review"), "Added there"));
    const [added] = (await client.tasks.list({ search_query: "Added there" })).data;
    await choose(added, "Move to In Progress");
    await shows(page.getByText("its description has been acted on"));
    await shows(card(page, "Added there").getByText("No agent started"));

    const blocker = await client.tasks.create({ title: "Blocker" });
    await client.tasks.update(added.id, { blocked_by: [blocker.id] });
    await page.goto(`/t/${added.id}`);
    const message = page.getByRole("textbox", { name: "Message" });
    await message.fill("Too early");
    await message.press("Enter");
    await shows(dialog().getByText(`is blocked by task ${blocker.number}`));
    await button(dialog(), "Cancel").click();
    await becomes(() => message.inputValue(), "Too early");
    await message.fill("Go ahead");
    await message.press("Enter");
    await button(dialog(), "Send anyway").click();
    await shows(page.getByText("Done: Go ahead"));
    expect(world.provider.requests.at(-1).text).not.toContain("Too early");

    const waiter = (title) => client.tasks.create({ title, blocked_by: [blocker.id], start_agent: true });
    const [shelved] = [await waiter("Shelved"), await waiter("Waits")];
    await page.goto("/");
    await choose(shelved, "Archive");
    await hides(card(page, "Shelved"));
    await choose(blocker, "Archive");
    await becomes(
      () =>
        dialog()
          .getByText(/^#\d+ /)
          .allTextContents(),
      [expect.stringMatching(/^#\d+ Waits$/)],
    );
    await button(dialog(), "Archive").click();
    await shows(card(column(page, "Review"), "Waits"));
    await button(page, "Show archived tasks").click();
    await shows(card(page, "Shelved").getByText("Starts when restored"));
    await choose(shelved, "Restore");
    await button(page, "Show archived tasks").click();
    await shows(card(column(page, "Review"), "Shelved"));
  });

  test("a race's check is stopped, its winner changes with its files, and a merge elsewhere is its only one", async () => {
    const { client, world } = board;
    Object.assign(replies, { short: [write("b", "1\n")], long: [write("c", "1\n2\n")], slow: [write("slow", "1\n")] });
    const begun = join(world.root, "begun");
    const { entrants } = await client.races.create({
      ...{ prompt: "Go", workspace: world.repo, name: "r", check: `test ! -f slow || { touch ${begun}; sleep 600; }` },
      entrants: Object.keys(replies).map((name) => ({ model: `chat/${name}` })),
    });
    await page.goto("/r/r");
    const [short, long, slow] = ["r-1", "r-2", "r-3"].map((name) => column(page, name));
    await until(() => existsSync(begun));
    await shows(slow.getByText("Checking"));
    await button(slow, "Stop").click();
    await shows(short.getByText("Winner"));
    await shows(slow.getByText("Stopped"));

    const folder = await world.path("r-1");
    await button(short, "Merge").click();
    writeFiles(folder, { b: "unchecked\n" });
    await button(dialog(), "Merge").click();
    await shows(dialog().getByRole("alert").filter({ hasText: "has changed since" }));
    await button(dialog(), "Cancel").click();
    await shows(long.getByText("Winner"));
    await shows(short.getByText("Changed since its check"));
    await shows(short.getByText("unchecked"));

    await button(short, "Merge").click();
    await shows(dialog().getByText("what lands has not been checked"));
    await client.sessions.merge(entrants[1].session.id);
    await button(dialog(), "Merge").click();
    await shows(dialog().getByRole("alert").filter({ hasText: "r-2, has been merged already" }));
    await button(dialog(), "Cancel").click();
    await shows(long.getByText("Merged", { exact: true }));
    await hides(button(short, "Merge"));
    expect([textAt(world.repo, "b"), textAt(world.repo, "c")]).toEqual([undefined, "1\n2\n"]);
  });

  test("a long column draws only the cards near the screen, and keys and the pointer reach the others", async () => {
    const { tasks, workflows } = board.client;
    const { id: workflow_id } = await workflows.create({ name: "Long", steps: [{ name: "L" }, { name: "R" }] });
    for (const step of ["L", "R"])
      for (let row = 0; row < 40; row++)
        await tasks.create({ title: `${step}-${row}.`, workflow_id, workflow_step_id: step });
    const placeOf = async (title) => {
      const [task] = (await tasks.list({ search_query: title })).data;
      return `${task.workflow_step_id} ${task.position}`;
    };
    await page.goto(`/?workflow=${workflow_id}`);
    await page.getByRole("link", { name: "L-0." }).focus();
    expect(await page.getByRole("article").count()).toBeLessThan(40);
    const downs = Array.from({ length: 25 }, () => "ArrowDown");
    for (const key of [...downs, "ArrowRight", "Space", "ArrowLeft", "ArrowDown", "Space"])
      await page.keyboard.press(key);
    await becomes(() => placeOf("R-25."), "l 26");

    await page.locator("[data-step=r]").evaluate(({ parentElement }) => parentElement.scrollTo(0, 0));
    await page.getByRole("link", { name: "R-0." }).hover();
    await page.mouse.down();
    const [target, before] = [card(page, "L-22."), await card(page, "L-22.").boundingBox()];
    await page.mouse.move(before.x + 1.5 * before.width, before.y + 5, { steps: 3 });
    await page.mouse.move(before.x + 50, before.y + 5);
    await becomes(async () => (await target.boundingBox()).y > before.y, true);
    await page.mouse.up();
    await becomes(() => placeOf("R-0."), "l 22");
  });
});
