// How quickly the board's timeline shows a step of a long session, in a real Chromium.
// Usage: npm run build && node bench/timeline.mjs [STEPS] [FILES]   (1000 and 2000 by default; needs chromium on PATH)
import assert from "node:assert";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { createProject } from "./project.mjs";
import { median, ms, printTable, verdict } from "./report.mjs";

const [steps = 1000, files = 2000] = process.argv.slice(2).map(Number);
const [rounds, targetMs] = [40, 100];
const main = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** The first line tells the steps apart. */
const sourceAt = (step) =>
  Array.from({ length: 60 }, (_, line) =>
    line % 20
      ? `export const limit${line} = setting("limit", ${line});\n`
      : `export const step${line} = "step ${step}";\n`,
  ).join("");

/** Every step writes a file: every other one the same, and the rest one each, so the work grows as the session does. */
function makeSession({ root, commitFiles, offshoot }) {
  commitFiles(files);
  const calls = Array.from({ length: steps }, (_, step) => {
    const path = step % 2 ? "src/main.ts" : `src/parts/part${step}.ts`;
    return { calls: [{ tool: "write", args: { path, content: sourceAt(step) } }] };
  });
  writeFileSync(join(root, "replies.yaml"), JSON.stringify([...calls, "Done."]));
  offshoot("run", "Write the settings.", "--name", "long", "--max-turns", `${steps + 1}`);
}

/** From the press of the pointer on the scrubber, or of a key, until the frame that has the step's own text is drawn. */
async function time(page, step, act) {
  await page.evaluate((marker) => {
    const panel = document.querySelector("[role=tabpanel]");
    window.took = new Promise((resolve) => {
      let startedAt;
      for (const type of ["pointerdown", "keydown"])
        addEventListener(type, ({ timeStamp }) => (startedAt ??= timeStamp), { capture: true, once: true });
      const observer = new MutationObserver(() => {
        const isShown = [...panel.querySelectorAll("ins")].some(({ textContent }) => textContent.includes(marker));
        if (!isShown || panel.ariaBusy === "true") return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - startedAt)));
      });
      observer.observe(panel, { subtree: true, childList: true, characterData: true, attributes: true });
    });
  }, `"step ${step}"`);
  await act();
  return page.evaluate(() => window.took);
}

async function measure(browser, link, query, stepOf, move) {
  // The window is wide enough for each step to have a pixel of the scrubber.
  const context = await browser.newContext({ viewport: { width: Math.max(1440, steps + 440), height: 900 } });
  const page = await context.newPage();
  await page.goto(`${link.replace("/?", "/s/long/timeline?")}&${query}`);
  await page.locator("[role=tabpanel][aria-busy=false] ins").first().waitFor();
  const slider = page.getByRole("slider");
  assert.equal(await slider.getAttribute("aria-valuemax"), `${steps + 2}`);
  const { x, y, width } = await slider.boundingBox();
  const jump = (step) => page.mouse.click(x + ((step + 1.5) / (steps + 2)) * width, y + 20);
  const samples = [];
  for (let round = 0; round < rounds; round++) {
    const step = stepOf(round);
    samples.push(await time(page, step, () => (move ? page.keyboard.press(move) : jump(step))));
  }
  await context.close();
  const slow = samples.toSorted((a, b) => a - b)[Math.floor(rounds * 0.95) - 1];
  return [ms(median(samples)), ms(slow), verdict(median(samples), targetMs, `${targetMs} ms`)];
}

const project = createProject();
let server;
let browser;
try {
  makeSession(project);
  const { cwd, env, run } = project;
  server = spawn(process.execPath, [main, "--json", "serve", "--port", "0"], {
    cwd,
    env,
    stdio: ["ignore", "pipe", "ignore"],
  });
  const { link } = JSON.parse((await once(server.stdout, "data"))[0]);
  const executablePath = run("which", ["chromium"]).trim();
  browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });

  // Each kind of move starts at the last step, and comes to no step twice, so the page has none of them cached.
  const last = `step=${2 * steps + 1}`;
  const scattered = (round) => Math.floor((((round * 17) % rounds) * steps) / rounds);
  const rows = [
    ["Its diff, by the arrow key", ...(await measure(browser, link, last, (round) => steps - 2 - round, "ArrowLeft"))],
    ["Its diff, by a click anywhere", ...(await measure(browser, link, last, scattered))],
    [
      "Its folder and a file, by a click anywhere",
      ...(await measure(browser, link, `${last}&view=files&path=src/main.ts`, (round) => (scattered(round) + 2) | 1)),
    ],
  ];
  printTable([`A step of ${steps.toLocaleString("en")}`, "Median", "95th percentile", "Target"], rows);
} finally {
  await browser?.close();
  if (server?.kill()) await once(server, "exit");
  project.remove();
}
