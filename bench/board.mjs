// How quickly the board opens a long session and a large diff, and how smoothly they scroll and cards drag, in a real Chromium.
// Usage: npm run build && node bench/board.mjs [ENTRIES] [FILES]   (5000 and 500 by default; needs chromium on PATH)
// With --cards it measures only the dragging, which takes under a minute.
import assert from "node:assert";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { chromium } from "playwright-core";
import { createClient } from "../dist/client.js";

const { values, positionals } = parseArgs({ options: { cards: { type: "boolean" } }, allowPositionals: true });
const [entries = 5000, files = 500] = positionals.map(Number);
const [onlyCards, cards] = [values.cards, 1000];
const root = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-bench-")));
const [cwd, script] = [join(root, "repository"), join(root, "replies.yaml")];
const env = { ...process.env, OFFSHOOT_HOME: join(root, "home"), OFFSHOOT_MODEL: `script/${script}` };
const main = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const run = (program, ...args) =>
  execFileSync(program, args, { cwd, env, encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
const offshoot = (...args) => JSON.parse(run(process.execPath, main, "--json", ...args));

const pathOf = (file) => `packages/part${file % 20}/src/module${file}.ts`;
const source = (file, edited) =>
  Array.from({ length: 40 }, (_, at) => {
    const factor = edited && at % 5 === 0 ? `limits.factor ?? ${at}` : at;
    return `/** Step ${at} of module ${file}. */\nexport function step${at}(value: number): string {\n  return \`\${value * (${factor})} units\`;\n}\n`;
  }).join("\n");

function writeSources(folder, edited) {
  for (let file = 0; file < files; file++) {
    mkdirSync(dirname(join(folder, pathOf(file))), { recursive: true });
    writeFileSync(join(folder, pathOf(file)), source(file, edited));
  }
}

/** Each run is 100 entries: a prompt, 49 calls with their results, and a reply. */
function makeSessions() {
  writeSources(cwd, false);
  run("git", "init", "--quiet");
  run("git", "add", "--all");
  run("git", "-c", "user.name=Bench", "-c", "user.email=bench@localhost", "commit", "--quiet", "--message", "First");
  const steps = Array.from({ length: 49 }, (_, turn) => ({
    text: turn % 3 ? undefined : `Next is \`module${turn}\`, which **may** scale its values twice.`,
    calls: [{ tool: "read", args: { path: pathOf(turn % files), limit: 40 } }],
  }));
  const summary = `## Findings\n\n- One\n- Two\n\n\`\`\`ts\n${source(0).slice(0, 400)}\n\`\`\`\n\nThat is all of them.`;
  writeFileSync(script, JSON.stringify([{ when: "Review", replies: [...steps, summary] }]));
  for (let round = 0; round < entries / 100; round++)
    offshoot("run", `Review, round ${round}.`, round ? "--session" : "--name", "long");
  offshoot("run", "Review.", "--name", "wide");
  writeSources(offshoot("path", "wide").path, true);
}

const quantile = (samples, share) => samples.toSorted((a, b) => a - b)[Math.floor((samples.length - 1) * share)];
const report = (label, ms, note) => console.log(`${label.padEnd(58)} ${ms.toFixed(0).padStart(6)} ms  (${note})`);

/** The processor time that the page's main thread uses from now on, which a busy machine hardly changes. */
async function meter(page) {
  const cdp = await page.context().newCDPSession(page);
  await cdp.send("Performance.enable", { timeDomain: "threadTicks" });
  const read = async () =>
    (await cdp.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value * 1000;
  const start = await read();
  return async () => {
    const used = (await read()) - start;
    await cdp.detach();
    return used;
  };
}

/** From the address to the content on the screen, with nothing cached. Gives the last of the pages. */
async function open(label, browser, link, path, isThere) {
  const samples = [];
  let page;
  for (let round = 0; round < 5; round++) {
    await page?.context().close();
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
    page = await context.newPage();
    const address = new URL(path, link);
    address.searchParams.set("token", new URL(link).searchParams.get("token"));
    await page.goto(address.href, { waitUntil: "commit" });
    samples.push(await (await page.waitForFunction(isThere)).jsonValue());
  }
  report(label, quantile(samples, 0.5), "median of 5");
  return page;
}

/** A brisk scroll, of 3,600 pixels a second if every frame is on time. At 60 Hz a frame is 17 ms. */
async function scroll(label, scroller, pixels) {
  const used = await meter(scroller.page());
  const { frames, moved } = await scroller.evaluate(async (element, pixels) => {
    const frames = [];
    const first = element.textContent;
    for (let last = await new Promise(requestAnimationFrame); frames.length < 300; ) {
      element.scrollBy(0, pixels);
      const now = await new Promise(requestAnimationFrame);
      frames.push(now - last);
      last = now;
    }
    return { frames, moved: element.textContent !== first };
  }, pixels);
  assert(moved, "Nothing scrolled.");
  reportFrames(label, frames, await used());
}

function reportFrames(label, frames, usedMs) {
  const rest = `95th percentile ${quantile(frames, 0.95).toFixed(0)}, longest ${quantile(frames, 1).toFixed(0)}`;
  report(label, quantile(frames, 0.5), `median of ${frames.length}; ${rest}`);
  report("    of the main thread's work", usedMs / frames.length, "mean");
}

async function sessionAndDiff(browser, link) {
  const count = offshoot("show", "long").entries.length;
  const chat = await open(`a session of ${count} entries: its end is shown`, browser, link, "/s/long", () => {
    const { bottom } =
      [...document.querySelectorAll("[aria-label=Reply] > footer")].at(-1)?.getBoundingClientRect() ?? {};
    return bottom > 0 && bottom < innerHeight && performance.now();
  });
  const whole = await chat.waitForFunction(
    () => document.querySelector("[aria-label=Conversation][aria-busy=false]") && performance.now(),
  );
  report("  all of it has arrived", await whole.jsonValue(), "once");
  await scroll("  a frame, scrolling up", chat.getByRole("region", { name: "Conversation" }), -60);
  await chat.context().close();

  const diff = await open(
    `a diff of ${files} files, ${files * 16} changed lines: its start is shown`,
    browser,
    link,
    "/s/wide/changes",
    () => document.querySelector("section ins") && performance.now(),
  );
  await scroll("  a frame, scrolling down, unified", diff.getByRole("region", { name: "Diff" }), 60);
  await diff.getByRole("tab", { name: "Split" }).click();
  await scroll("  a frame, scrolling down, split", diff.getByRole("region", { name: "Diff" }), 60);
}

/** Carries a card back and forth over full columns, with a move of the mouse for each frame, and then scrolls one with it. */
async function dragCards(browser, link) {
  const { origin, searchParams } = new URL(link);
  const { tasks, workflows } = createClient({ url: origin, token: searchParams.get("token") });
  const steps = ["One", "Two", "Three", "Four"];
  const { id: workflow_id } = await workflows.create({ name: "Large", steps: steps.map((name) => ({ name })) });
  for (let card = 0; card < cards; card++) {
    const title = `Card ${card}: ${"scale the values of one more module, ".repeat(card % 3)}and test it`;
    await tasks.create({ title, workflow_id, workflow_step_id: steps[card % steps.length] });
  }
  const isThere = () => document.querySelector("[data-card]") && performance.now();
  const page = await open(
    `a board of ${cards} cards: it is shown`,
    browser,
    link,
    `/?workflow=${workflow_id}`,
    isThere,
  );

  /** On a busy machine frames pass between moves, so the work is also given for each move. */
  async function measure(label, work, moves) {
    const used = await meter(page);
    const frames = await page.evaluateHandle(() => {
      const times = [];
      const note = (now) => times.push(now) && !times.isDone && requestAnimationFrame(note);
      requestAnimationFrame(note);
      return times;
    });
    await work();
    const times = await frames.evaluate((times) => Object.assign(times, { isDone: true }));
    const gaps = times.slice(1).map((time, index) => time - times[index]);
    const usedMs = await used();
    reportFrames(label, gaps, usedMs);
    if (moves) report("    the same, for each move of the mouse", usedMs / moves, "mean");
  }

  const moves = 300;
  await page.locator("[data-card]").first().hover();
  await page.mouse.down();
  await measure(
    "  a frame, dragging a card across the columns",
    async () => {
      for (let move = 0; move < moves; move++)
        await page.mouse.move(720 - 540 * Math.cos(move / 20), 420 - 200 * Math.cos(move / 13));
    },
    moves,
  );
  await measure("  a frame, scrolling a column with it", async () => {
    await page.mouse.move(540, 875, { steps: 10 });
    await page.waitForFunction(() => document.querySelector("[data-step=two]").parentElement.scrollTop > 5000);
  });
  await page.mouse.move(540, 450);
  await Promise.all([page.waitForResponse((reply) => reply.request().method() === "PATCH"), page.mouse.up()]);
  const { workflow_step_id, position } = await tasks.get("1");
  assert(workflow_step_id === "two" && position > 40, "The card was not dropped far down the second column.");
  await page.context().close();
}

let server;
let browser;
try {
  mkdirSync(cwd);
  if (!onlyCards) makeSessions();
  server = spawn(process.execPath, [main, "--json", "serve", "--port", "0"], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const { link } = JSON.parse((await once(server.stdout, "data"))[0]);
  browser = await chromium.launch({
    executablePath: run("which", "chromium").trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });

  await dragCards(browser, link);
  if (!onlyCards) await sessionAndDiff(browser, link);
} finally {
  await browser?.close();
  if (server?.kill()) await once(server, "exit");
  rmSync(root, { recursive: true, force: true });
}
