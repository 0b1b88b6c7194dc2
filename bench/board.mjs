// How quickly the board opens a long session and a large diff, and how smoothly they scroll, in a real Chromium.
// Usage: npm run build && node bench/board.mjs [ENTRIES] [FILES]   (5000 and 500 by default; needs chromium on PATH)
import assert from "node:assert";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

const [entries = 5000, files = 500] = process.argv.slice(2).map(Number);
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
  mkdirSync(cwd);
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
    await context.request.get(link);
    page = await context.newPage();
    await page.goto(new URL(path, link).href, { waitUntil: "commit" });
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
  const rest = `95th percentile ${quantile(frames, 0.95).toFixed(0)}, longest ${quantile(frames, 1).toFixed(0)}`;
  report(label, quantile(frames, 0.5), `median of 300; ${rest}`);
  report("    of the main thread's work", (await used()) / frames.length, "mean");
}

let server;
let browser;
try {
  makeSessions();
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
} finally {
  await browser?.close();
  if (server?.kill()) await once(server, "exit");
  rmSync(root, { recursive: true, force: true });
}
