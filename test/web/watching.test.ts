// Following sessions from the board: one that is recorded from a terminal, and notifications.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { recorderResource } from "../../src/store/coordination/resources.ts";
import { has } from "../support/needs.ts";
import { call, calls, say } from "../support/provider/index.ts";
import { writeFiles } from "../support/world.ts";
import { startFakeAgent } from "../terminal/fake-agent.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "./browser.ts";

/** A browser without a desktop shows no notification, so the page's are kept where the test can read and click them. */
function keepNotifications() {
  globalThis.shown = [];
  globalThis.Notification = class {
    static permission = localStorage.permission ?? "default";
    static async requestPermission() {
      Notification.permission = localStorage.permission = globalThis.answer;
      return Notification.permission;
    }
    constructor(title, { body }) {
      shown.push(Object.assign(this, { text: `${title}: ${body}` }));
    }
    close() {}
  };
}

describe.skipIf(!has("Chromium", hasChromium))("watching sessions", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({}, (world) =>
      writeFiles(world.home, { "agents/asker.yaml": "name: asker\ntools: [ask]\n" }),
    );
  });
  afterAll(() => board?.close());

  test("a recording shows step by step, and what cannot be done from the page says so", async () => {
    await using agent = await startFakeAgent(board.world, "claude");
    await using page = await board.open("/s/s");
    const [box, live] = [
      page.getByLabel("Message", { exact: true }),
      page.getByText("Live from the agent's own terminal"),
    ];
    await box.fill("For later");
    {
      await using _ = await agent.runtime.store.leases.tryAcquire(recorderResource(agent.session.id));
      await shows(live);
      await agent.prompt("Add the notes");
      await agent.call("one", { "notes.txt": "one\n" }, { args: { command: "echo one > notes.txt" } });
      agent.rows.calls({ id: "two", args: { command: "npm test" } });
      await agent.startCall("two");
      for (const text of ["Add the notes", "echo one > notes.txt", "npm test", "must wait for the end of this turn"])
        await shows(page.getByText(text).last());
      await shows(page.getByRole("button", { name: "1 file" }));
      expect([await box.isDisabled(), await page.getByRole("button", { name: "Stop" }).count()]).toEqual([true, 0]);
      expect(await page.getByTitle("Change it in the agent's terminal").isDisabled()).toBe(true);
      await page.getByRole("button", { name: "More for this session" }).click();
      expect(await page.getByRole("menuitem", { name: "Compact it in the agent's terminal" }).isDisabled()).toBe(true);
      await page.keyboard.press("Escape");
      await page.getByRole("article", { name: "Prompt" }).getByRole("button", { name: "Rewind to here" }).click();
      await shows(page.getByRole("dialog").getByText("is open in Claude Code's own terminal"));
      await shows(page.getByRole("button", { name: "Fork instead" }));
      await page.keyboard.press("Escape");

      await agent.endCall("two");
      agent.rows.result("two");
      await agent.reply("The notes are in.");
      await shows(page.getByText("The notes are in."));
      await shows(page.getByText("You can fork, review and merge here."));
      await agent.exit();
    }
    await hides(live);
    expect([await box.isEnabled(), await box.inputValue()]).toEqual([true, "For later"]);
  });

  test("one tab notifies for all, but not of what the user is looking at, and a click opens the session", async () => {
    const { client, world } = board;
    const create = (name) => client.sessions.create({ name, title: name, agent_id: "asker" });
    const [{ id: far }] = [await create("far"), await create("near")];
    async function turn(name, reply) {
      world.provider.reply(reply);
      await client.sessions.prompt(name, "Go");
      await becomes(async () => (await client.sessions.get(name)).status === "running", false);
    }
    await using first = await board.open("/settings");
    const context = first.context();
    await context.addInitScript(keepNotifications);
    await first.reload();
    const bell = (page) => page.getByRole("button", { name: "Notifications" });
    async function turnOn(answer) {
      await first.evaluate((given) => Object.assign(globalThis, { answer: given }).answer, answer);
      await bell(first).click();
    }
    const listening = () =>
      context.waitForEvent("response", (response) => response.url().endsWith("/v1/notifications"));
    await turnOn("denied");
    await shows(first.getByText("The browser blocks this page's notifications."));
    await Promise.all([listening(), turnOn("granted")]);

    const second = await context.newPage();
    await second.goto("/s/near");
    await shows(second.getByText("Nothing has been said yet"));
    expect(await bell(second).getAttribute("aria-pressed")).toBe("true");
    const shownIn = (page) => page.evaluate(() => shown.map(({ text }) => text));
    await turn("near", say("Seen."));
    await turn("far", calls(call("ask", { question: "Which one?" })));
    await becomes(() => shownIn(first), ["Waiting for you: far: Which one?"]);
    await first.evaluate(() => shown[0].onclick());
    await shows(first.getByText("Which one?").last());
    expect([new URL(first.url()).pathname, await shownIn(second)]).toEqual([`/s/${far}`, []]);

    // The other tab takes over, and notifies of its own session once the user has turned away from it.
    await Promise.all([listening(), first.close()]);
    await second.evaluate(() => {
      document.hasFocus = () => false;
      dispatchEvent(new Event("blur"));
    });
    await turn("near", say("Unseen."));
    await becomes(() => shownIn(second), ["Finished: near: Unseen."]);

    await bell(second).click();
    await becomes(() => second.evaluate(async () => (await navigator.locks.query()).held), []);
  });
});
