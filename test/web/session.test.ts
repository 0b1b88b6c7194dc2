import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { call, calls, hang, models, outOfQuota, say, think } from "../support/provider/index.ts";
import { bash, textAt, write, writeFiles } from "../support/world.ts";
import { openInStandIn } from "../terminal/stand-in.ts";
import { becomes, downloadBy, hasChromium, hides, shows, startBoard } from "./browser.ts";

describe.skipIf(!has("Chromium", hasChromium))("the view of a session", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  let provider: typeof board.world.provider;
  beforeAll(async () => {
    board = await startBoard({ files: { "a.txt": "zero\n", ".gitignore": ".env\n" } });
    provider = board.world.provider;
    writeFiles(board.world.home, {
      "agents/careful.yaml": "name: careful\napprove: [bash]\n",
      "agents/lead.yaml": "name: lead\nsubagents: [{ agent: careful, sandbox: fork }]\n",
    });
  });
  afterAll(() => board?.close());

  const create = async (fields) => (await board.client.sessions.create({ workspace: board.world.repo, ...fields })).id;
  const idle = (id) => becomes(async () => (await board.client.sessions.get(id)).status, "idle");
  async function run(id, prompt, ...replies) {
    provider.reply(...replies);
    await board.client.sessions.prompt(id, prompt);
    await idle(id);
  }
  const fileOf = async (id, path) => (await board.client.sessions.file(id, { path })).text();

  const button = (within, name) => within.getByRole("button", { name, exact: typeof name === "string" });
  const message = (page, text) => page.getByRole("article").filter({ hasText: text });
  const composer = (page) => page.getByRole("textbox", { name: "Message" });
  async function send(page, text, key = "Enter") {
    await composer(page).fill(text);
    await composer(page).press(key);
  }
  const lastRequest = () =>
    JSON.stringify(provider.requests.at(-1).body.messages ?? provider.requests.at(-1).body.input);

  test("a session says so for as long as it is open in a terminal, and takes no message meanwhile", async () => {
    const id = await create();
    await using page = await board.open(`/s/${id}`);
    await shows(composer(page));
    {
      await using _ = await openInStandIn(board.world, "--session", id);
      await shows(page.getByPlaceholder("open in its agent's own terminal"));
      expect(await composer(page).isDisabled()).toBe(true);
    }
    await becomes(() => composer(page).isEnabled(), true);
  });

  test("a run shows its steps and their changes, its reply's HTML stays text, and its work is merged", async () => {
    const id = await create();
    await using page = await board.open(`/s/${id}`);
    const elsewhere = [];
    page.on("request", (request) => new URL(request.url()).origin === board.url || elsewhere.push(request.url()));
    const corner = { x: 0, y: 0, width: 3, height: 2 };
    const html = `<img src="${provider.url}/a.png" onerror="document.title = 'ran'"><b>bold?</b>`;
    const reply = `It is **done**.\n\n${html}\n\n![chart](${provider.url}/b.png) [link](javascript:alert(1))`;
    provider.reply(think("One file will do.", write("a.txt", "one\n")), say(reply));

    await page.locator("input[type=file]").setInputFiles([
      { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Use lower case.") },
      { name: "shot.png", mimeType: "image/png", buffer: await page.screenshot({ clip: corner }) },
    ]);
    await send(page, "Change a.txt");
    const end = page.getByRole("article", { name: "Reply", exact: true }).filter({ hasText: "It is done." });
    await shows(end);
    expect(lastRequest()).toContain("Use lower case.");
    expect(await downloadBy(page, button(page, "notes.txt"))).toEqual(["notes.txt", "Use lower case."]);
    await becomes(() => page.getByAltText("shot.png").evaluate((image) => image.naturalWidth), corner.width);
    await shows(button(page, /Thought.*One file will do/));
    expect(await end.locator("strong").allTextContents()).toEqual(["done"]);
    expect(await end.textContent()).toContain(html);
    expect(await end.locator("img, b, a[href^=javascript]").count()).toBe(0);
    expect(elsewhere).toEqual([]);

    await button(message(page, "Write"), /1 file/).click();
    await becomes(() => page.getByRole("dialog").locator("del, ins").allTextContents(), ["zero", "one"]);
    await page.keyboard.press("Escape");

    board.world.commit({ "b.txt": "from the user\n" });
    await page.getByRole("tab", { name: "Changes" }).click();
    await button(page, "Sync").click();
    await shows(page.getByText("Brought in what is new on main."));
    await button(page, "Merge").click();
    await page.getByLabel("Commit message").fill("Count to one");
    await button(page.getByRole("dialog"), "Merge").click();
    await shows(page.getByRole("heading", { name: "No changes" }));
    expect(textAt(board.world.repo, "a.txt")).toBe("one\n");
    expect(board.world.git("log", "-1", "--format=%s")).toBe("Count to one");
    board.world.commit({ "a.txt": "zero\n" });
  });

  test("a fork from a message has that moment's files and words, and the model that was chosen", async () => {
    const id = await create();
    await run(id, "First", write("a.txt", "one\n"), say("Wrote one."));
    await run(id, "Second", write("a.txt", "two\n"), say("Wrote two."));
    await using page = await board.open(`/s/${id}`);
    await button(message(page, "Wrote one."), "Fork from here").click();
    await page.getByRole("dialog").getByLabel("Prompt").fill("What is in it?");
    await page.getByRole("dialog").getByLabel("Model").fill(models.openai);
    provider.reply(bash("echo holds-$(cat a.txt)"), say("I have looked."));
    await button(page, "Fork and run").click();

    await shows(message(page, "I have looked."));
    expect(await message(page, "Second").count()).toBe(0);
    expect(provider.requests.at(-1).path).toContain("/openai/");
    expect(lastRequest()).toContain("holds-one");
    expect(lastRequest()).not.toContain("Second");
    expect(await fileOf(id, "a.txt")).toBe("two\n");

    await page.getByRole("tab", { name: "Forks" }).click();
    const family = page.getByRole("list", { name: "Forks and rewinds" }).getByRole("link");
    await becomes(
      () => family.allTextContents(),
      [expect.stringMatching(/^First/), expect.stringMatching(/^What is in it.*Forked at #4/)],
    );
  });

  test("a step and a rewind's preview name the local paths that change, and show none of their content", async () => {
    const id = await create();
    await run(id, "First", write("a.txt", "one\n"), write(".env", "PORT=quince\n"), say("Wrote both."));
    await run(id, "Second", write(".env", "PORT=medlar\n"), say("Changed the port."));
    await using page = await board.open(`/s/${id}`);
    const dialog = page.getByRole("dialog");
    await button(message(page, "Wrote both."), "1 file, .env changed").click();
    await becomes(() => dialog.locator("del, ins").allTextContents(), ["zero", "one"]);
    expect(await dialog.textContent()).toMatch(/Local paths.*: \.env/);
    expect(await dialog.textContent()).not.toContain("quince");
    await page.keyboard.press("Escape");

    await button(message(page, "Second"), "Rewind to here").click();
    await shows(dialog.getByText(/Local paths.*: \.env/));
    expect(await dialog.textContent()).not.toMatch(/same as they were|quince|medlar/);
  });

  test("a rewind shows what it will take back, hands back the prompt, keeps the attempt, and can be undone", async () => {
    const id = await create();
    await run(id, "First", write("a.txt", "one\n"), say("Wrote one."));
    await run(id, "Second", write("a.txt", "two\n"), say("Wrote two."));
    await using page = await board.open(`/s/${id}`);
    await button(message(page, "Second"), "Rewind to here").click();
    await becomes(() => page.getByRole("dialog").locator("del, ins").allTextContents(), ["one", "two"]);
    expect(await fileOf(id, "a.txt")).toBe("two\n");
    await button(page, "Rewind").click();
    await hides(message(page, "Wrote two."));
    await becomes(() => composer(page).inputValue(), "Second");
    expect(await fileOf(id, "a.txt")).toBe("one\n");

    // The page shows it before the request has let go of the session.
    await Promise.all([page.waitForResponse(/rewind$/), button(page, "Undo").click()]);
    await shows(message(page, "Wrote two."));
    expect(await fileOf(id, "a.txt")).toBe("two\n");

    await board.client.sessions.rewind(id, { to: 4 });
    await hides(message(page, "Wrote two."));
    await button(page, "Forks and rewinds").click();
    await page.getByRole("link", { name: /Second.*Left behind/ }).click();
    await shows(message(page, "Wrote two."));
    await button(page, "Back to the present").click();
    await button(page, "More for this session").click();
    await page.getByRole("menuitem", { name: "Undo the last rewind" }).click();
    await button(page.getByRole("dialog"), "Undo").click();
    await hides(page.getByRole("dialog"));
    await becomes(() => page.getByRole("article").last().textContent(), expect.stringContaining("Wrote two."));
    expect(await fileOf(id, "a.txt")).toBe("two\n");
  });

  test("a call waits for approval, and a question takes the focus and waits for its answer", async () => {
    const id = await create({ agent_id: "careful" });
    await using page = await board.open(`/s/${id}`);
    provider.reply(
      calls(bash("echo no > a.txt"), bash("echo yes >> a.txt"), bash("git status"), bash("git status -s")),
      call("ask", { question: "Tea or coffee?" }),
      say("Thanks."),
    );
    await send(page, "Go");
    const approval = page.getByRole("region", { name: "Approval" });
    await shows(approval.filter({ hasText: "echo no > a.txt" }));
    await approval.getByLabel("Reason for denying").fill("Append instead");
    await button(approval, "Deny").click();
    await button(approval.filter({ hasText: "echo yes" }), "Approve").click();
    await button(approval.filter({ hasText: "commands that start with git status" }), "Always allow").click();
    const question = page.getByRole("region", { name: "Question" }).filter({ hasText: "Tea or coffee?" });
    await shows(question.locator("input:focus"));
    await page.keyboard.type("Oolong\n");

    await shows(message(page, "Thanks."));
    expect(lastRequest()).toMatch(/Append instead.*Oolong/);
    expect(await fileOf(id, "a.txt")).toBe("zero\nyes\n");

    await button(page, "Session actions").click();
    await page.getByRole("menuitem", { name: "Always allowed" }).click();
    await button(page.getByRole("dialog").filter({ hasText: "git status" }), "Revoke").click();
    await shows(page.getByText("Nothing is always allowed."));
  });

  test("a reload in mid-run loses and repeats nothing, and a message steers the run", async () => {
    const id = await create({ name: "reloaded" });
    await using page = await board.open(`/s/${id}`);
    let finish = () => {};
    const finished = new Promise((resolve) => (finish = resolve));
    provider.reply(
      bash("echo so-$((1+1))-far; until [ -e go ]; do sleep 0.05; done"),
      hang(say(["Half ", "a reply"]), finished),
      say("Steered."),
    );
    await send(page, "Go");
    const output = () => page.getByRole("article").locator("pre").filter({ hasText: "so-2-far" }).allTextContents();
    await becomes(output, ["so-2-far"]);
    await page.reload();
    await becomes(output, ["so-2-far"]);

    writeFiles(await board.world.path("reloaded"), { go: "" });
    const paragraphs = () => page.getByRole("article").locator("p").allTextContents();
    await becomes(paragraphs, ["Go", "Half a reply", "Working"]);
    await composer(page).fill("Also this");
    await page.reload();
    await becomes(paragraphs, ["Go", "Half a reply", "Working"]);
    await button(page, "Steer").click();
    await shows(page.getByRole("article", { name: "Queued prompt" }));
    finish();
    await becomes(paragraphs, ["Go", "Half a reply", "Also this", "Steered."]);
    expect(lastRequest()).toContain("Also this");
  });

  test("it reconnects to a server that was killed in mid-reply, and a stop hands back what was queued", async () => {
    const id = await create({ workspace: undefined });
    await using page = await board.open(`/s/${id}`);
    provider.reply(hang("Lost with the server"), hang("Begun again"));
    await send(page, "Go");
    const paragraphs = () => page.getByRole("article").locator("p").allTextContents();
    await becomes(paragraphs, ["Go", "Lost with the server", "Working"]);
    await board.killServer();
    await shows(page.getByText(/reconnecting/i));
    await board.restartServer();
    await becomes(paragraphs, ["Go", "Begun again", "Working"]);

    await send(page, "Afterwards", "Alt+Enter");
    await shows(page.getByRole("article", { name: "Queued prompt" }));
    await button(page, "Stop").click();
    await becomes(paragraphs, ["Go", "Begun again", "The run was stopped."]);
    await becomes(() => composer(page).inputValue(), "Afterwards");
  });

  test("a run of the command line's that was killed can be resumed, and a failure says what to do", async () => {
    const seen = provider.requests.length;
    provider.reply(hang(), outOfQuota());
    const cli = board.world.start("run", "From a terminal", "--name", "killed");
    await provider.received(seen + 1);
    await cli.kill();
    await using page = await board.open("/s/killed");
    await button(page, "Resume").click();
    const alert = page.getByRole("article", { name: "End of the run" }).getByRole("alert");
    await shows(alert);
    const { error } = (await board.client.sessions.entries("killed")).entries.at(-1);
    expect(await alert.locator("p").allTextContents()).toEqual([
      error.message,
      expect.stringMatching(/^Add credit.* with “Change agent or model”\.$/),
    ]);
  });

  test("a long session opens at its end and follows it, unless the reader has scrolled up", async () => {
    const id = await create();
    const reads = calls(...Array.from({ length: 8 }, () => call("read", { path: "a.txt" })));
    await run(id, "The very start", ...Array(24).fill(reads), say("The end so far."));
    await using page = await board.open(`/s/${id}`);
    const list = page.getByRole("region", { name: "Conversation" });
    const isOnScreen = async (text) =>
      (await message(page, text).count()) > 0 &&
      message(page, text).evaluate((element) => {
        const [{ bottom }, frame] = [element, element.closest("section")].map((each) => each.getBoundingClientRect());
        return frame.top < bottom && bottom <= frame.bottom;
      });
    await shows(list.and(page.locator("[aria-busy=false]")));
    await becomes(() => isOnScreen("The end so far."), true);
    expect(await page.getByRole("article").count()).toBeLessThan(20);

    await run(id, "More", say(`${"A line.\n\n".repeat(60)}Followed.`));
    await becomes(() => isOnScreen("Followed."), true);

    await list.press("Home");
    await becomes(() => list.evaluate((element) => element.scrollTop), 0);
    await shows(message(page, "The very start"));
    const height = await list.evaluate((element) => element.scrollHeight);
    await run(id, "Yet more", say(`${"A line.\n\n".repeat(60)}Not followed.`));
    await becomes(() => list.evaluate((element, before) => element.scrollHeight > before + 100, height), true);
    expect(await isOnScreen("The very start")).toBe(true);
    await button(page, "Go to the end").click();
    await becomes(() => isOnScreen("Not followed."), true);
  });

  test("a subagent that its parent waits for is deleted once that and its work have been shown", async () => {
    const id = await create({ agent_id: "lead" });
    provider.reply(call("subagent", { agent: "careful", prompt: "Help" }), write("b", "1\n"), bash("true"));
    await board.client.sessions.prompt(id, "Delegate");
    await becomes(async () => (await board.client.sessions.get(id)).status, "waiting");
    const [child] = (await board.client.sessions.children(id)).data;
    await using page = await board.open(`/s/${child.id}`);
    await button(page, "Session actions").click();
    await page.getByRole("menuitem", { name: "Delete" }).click();
    const dialog = page.getByRole("dialog");
    await button(dialog, "Delete").click();
    await shows(dialog.getByText("has not had its answer yet"));
    await button(dialog, "Delete anyway").click();
    await shows(dialog.getByRole("region", { name: "Changed files" }).getByText("b", { exact: true }));
    await button(dialog, "Delete with that work").click();
    await shows(button(page, "Undo"));
    await expect(board.client.sessions.get(child.id)).rejects.toMatchObject({ status: 404 });
  });
});
