// The built page in a real Chromium, served by `offshoot serve` in a world of its own.

import { text } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { expect } from "vitest";
import { findProgram, searchPath } from "../../src/exec/search-path.ts";
import { outOfQuota } from "../support/provider/index.ts";
import { serve } from "../support/server.ts";
import { createWorld } from "../support/world.ts";

const names = ["chromium", "chromium-browser", "google-chrome"];
const executablePath = names.map((name) => findProgram(name, searchPath(process.env))).find(Boolean);

/** Use it as `has("Chromium", hasChromium)`. */
export const hasChromium = executablePath !== undefined;

const disabledFeatures = [
  // Chromium loads its address bar's pop-ups for each window, which takes more CPU time than most tests do.
  "WebUIOmniboxPopup",
  "WebUIOmniboxAimPopup",
  // This list replaces Playwright's, so it repeats the features that call home or hold back a page.
  "AimEnabled",
  "LensOverlay",
  "MediaRouter",
  "NetworkTimeServiceQuerying",
  "OptimizationHints",
  "PreconnectToSearch",
  "AvoidUnnecessaryBeforeUnloadCheckSync",
  "DestroyProfileOnBrowserClose",
  "HttpsUpgrades",
  "PaintHolding",
  "HttpsFirstBalancedModeAutoEnable",
];
/** Playwright's other flags turn off the rest of the browser's calls home. */
const args = ["--disable-gpu", "--disable-quic", `--disable-features=${disabledFeatures}`];
export const launchBrowser = () => chromium.launch({ executablePath, args });

/** Waits until the element is there to be seen, or is not. */
export const shows = (locator) => locator.waitFor({ state: "visible" });
export const hides = (locator) => locator.waitFor({ state: "hidden" });

/** Waits until `read` gives `expected`. */
export const becomes = (read, expected) => expect.poll(read, { timeout: 60_000 }).toEqual(expected);

/** The name and the text of the file that a click on `control` saves. */
export async function downloadBy(page, control) {
  const [download] = await Promise.all([page.waitForEvent("download"), control.click()]);
  return [download.suggestedFilename(), await text(await download.createReadStream())];
}

export const isDraft = ({ body }) => JSON.stringify(body).includes("Write the commit message for this diff.");

/** One for each test file. `options` are those of `createWorld`, and `prepare` runs before the server starts. */
export async function startBoard(options, prepare = (_world) => {}) {
  const world = await createWorld(options);
  await prepare(world);
  // A merge dialog asks for a draft. Unless a test gives one, it fails, and the dialog keeps the plain message.
  world.provider.respondTo(isDraft, outOfQuota());
  const [first, browser] = await Promise.all([serve(world), launchBrowser()]);
  const { url, link, client } = first;
  let server = first;

  return {
    ...{ world, url, link, client },

    /**
     * A signed-in page at `path`, for `await using`. Disposing of it fails the test if the page threw, or broke its
     * Content-Security-Policy. The other options are those of Playwright's `newContext`.
     */
    async open(path = "/", { signedIn = true, ...contextOptions } = {}) {
      const usual = { baseURL: url, viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" };
      const context = await browser.newContext({ ...usual, ...contextOptions });
      context.setDefaultTimeout(60_000);
      const page = await context.newPage();
      const faults = [];
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
      const address = new URL(path, url);
      if (signedIn) address.searchParams.set("token", first.token);
      await page.goto(address.href);
      return Object.assign(page, {
        async [Symbol.asyncDispose]() {
          await context.close();
          expect(faults).toEqual([]);
        },
      });
    },

    /** The lines that the server has logged. */
    log: () => server.log(),
    killServer: () => server.process.kill(),
    /** On the same port, after `killServer`. */
    async restartServer() {
      server = await serve(world, { args: ["--port", new URL(url).port] });
    },

    async close() {
      await Promise.all([browser.close(), server.process.kill()]);
      await world[Symbol.asyncDispose]();
    },
  };
}
