// Walks through every screen, on a phone and on a desktop, in both themes.
import { readdirSync, readFileSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../../support/needs.ts";
import { becomes, hasChromium, shows } from "../browser.ts";
import { inspect } from "./inspect.ts";
import { firstVisit, type Screen, screens, signedOut } from "./screens.ts";
import { startFullBoard } from "./world.ts";

const devices = {
  desktop: { viewport: { width: 1440, height: 900 }, colorScheme: "light" },
  phone: { viewport: { width: 390, height: 844 }, colorScheme: "dark", hasTouch: true },
};

test("the list of screens has every route and every dialog in the source", () => {
  const sources = readdirSync("web/src", { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".tsx"));
  const find = (pattern) =>
    sources.flatMap((file) =>
      Array.from(readFileSync(`web/src/${file}`, "utf8").matchAll(pattern), ([, found]) => found ?? file),
    );
  const routes = find(/<Route\s[^>]*?path="([^"]+)"/g);
  const isVisited = (route) => {
    // What is optional at a route's end is a tab, and the walk checks those.
    const pattern = route.replace(/\/[^/]+\?$/, "").replace(/:\w+/g, "[^/?]+");
    return screens.some(({ path }) => new RegExp(`^${pattern}(\\?|$)`).test(path));
  };
  expect(routes).toHaveLength(find(/<Route\s/g).length);
  expect(routes).toContain("/settings");
  expect(routes.filter((route) => !isVisited(route))).toEqual([]);
  expect(screens.flatMap(({ dialog }) => dialog ?? []).sort()).toEqual(find(/<Dialog\s/g).sort());
});

async function look(page, screen: Screen, theme) {
  const within = screen.dialog ? page.locator("dialog[open]").last() : page;
  await shows(within.getByText(screen.shows).filter({ visible: true }).first());
  await becomes(() => page.locator("[aria-label=Loading], [aria-busy=true]:not(button)").count(), 0);
  return inspect(page, screen, theme);
}

describe.skipIf(!has("Chromium", hasChromium))("WCAG 2.2 AA is met, and nothing scrolls sideways", () => {
  let board: Awaited<ReturnType<typeof startFullBoard>>;
  beforeAll(async () => {
    board = await startFullBoard();
  });
  afterAll(() => board?.close());

  test("on a first visit", async () => {
    await using page = await board.open(signedOut.path, { signedIn: false });
    const faults = [];
    for (const screen of [signedOut, firstVisit]) {
      if (screen === firstVisit) await page.goto(board.link);
      for (const { viewport, colorScheme } of Object.values(devices)) {
        await page.setViewportSize(viewport);
        faults.push(...(await look(page, screen, colorScheme)));
      }
    }
    expect(faults).toEqual([]);
  });

  describe("on a board in use", () => {
    let ids: Awaited<ReturnType<typeof board.fill>>;
    beforeAll(async () => {
      ids = await board.fill();
    });

    test.for(Object.keys(devices))("on a %s", { timeout: 300_000 }, async (device) => {
      await using page = await board.open("/", devices[device]);
      // The backlog is empty, and a phone has room for one column.
      await shows(page.getByRole("article").first());
      const { x, width } = await page.getByRole("article").first().boundingBox();
      expect(x + width).toBeLessThan(page.viewportSize().width);

      const faults = [];
      const [offered, visited] = [new Set(), new Set()];
      const tabs = async (which = "") =>
        (await page.locator(`[role=tab]${which}`).allTextContents()).map((name) => name.replace(/\d+$/, ""));
      let path = "/";
      for (const screen of screens.filter(({ only = device }) => only === device)) {
        // This is how a link goes there, which is much quicker than loading the page again.
        if (screen.path !== path)
          await page.evaluate((to) => history.pushState(null, "", to), screen.path.replace("WORKFLOW", ids.workflow));
        path = screen.path;
        await screen.open?.(page);
        faults.push(...(await look(page, screen, devices[device].colorScheme)));
        for (const name of await tabs()) offered.add(name);
        for (const name of await tabs("[aria-selected=true]")) visited.add(name);
        if (screen.open) await page.keyboard.press("Escape");
        while (await page.locator("dialog[open]").count()) await page.keyboard.press("Escape");
      }
      const unvisitedTabs = [...offered].filter((name) => !visited.has(name));
      expect({ faults, unvisitedTabs }).toEqual({ faults: [], unvisitedTabs: [] });
    });
  });
});
