// examples/app-builder, copied out into a project that has the built package, and driven in a real Chromium.
import { once } from "node:events";
import { cpSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkout, projectIn, startNode } from "../library/program.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { spawnNode } from "../support/node.ts";
import { hang, say } from "../support/provider/index.ts";
import { createWorld, until, write } from "../support/world.ts";
import { becomes, hasChromium, hides, launchBrowser, shows } from "./browser.ts";

async function copyOut(world) {
  const project = projectIn(world);
  cpSync(join(checkout, "examples/app-builder"), project, { recursive: true });
  for (const name of ["hono", "@hono", "react", "react-dom"])
    symlinkSync(join(checkout, "node_modules", name), join(project, "node_modules", name));
  const built = await startNode(world, [join(checkout, "node_modules/vite/bin/vite.js"), "build", "page"]).done;
  expect(built.code, built.stderr).toBe(0);
}

async function startServer(world, env) {
  const args = [join(checkout, "node_modules/jiti/lib/jiti-cli.mjs"), "server.ts"];
  const child = spawnNode(args, { cwd: projectIn(world), env });
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (printed += text));
  const exited = once(child, "exit");
  await until(() => printed.includes("model.") || child.exitCode !== null);
  const [, url, port, model] = /(http:\/\/localhost:(\d+)), with (.*) as/.exec(printed) ?? expect.fail(printed);
  async function end(signal) {
    child.kill(signal);
    return { code: (await exited)[0], printed };
  }
  return { url, port, model, end, [Symbol.asyncDispose]: () => end("SIGKILL") };
}

// With a real model, the example insists on strict isolation.
const canRun = has("Chromium", hasChromium) && has("bubblewrap", hasBubblewrap);

test.skipIf(!canRun)("two customers build apps, with no key and then with one, through two restarts", async () => {
  await using world = await createWorld({ git: false });
  await copyOut(world);
  await using first = await startServer(world, { PATH: world.env.PATH, HOME: world.env.HOME, PORT: "0" });
  expect(first.model).toBe("a script");
  await using browser = await launchBrowser();
  const page = await browser.newPage({ baseURL: first.url, viewport: { width: 1440, height: 900 } });
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  const press = (name) => page.getByRole("button", { name, exact: true }).click();
  const preview = page.frameLocator("iframe");
  const background = () =>
    preview
      .locator("body")
      .evaluate((body) => getComputedStyle(body).backgroundColor)
      .catch(() => "loading");
  const [cream, dark, green] = ["rgb(255, 251, 235)", "rgb(28, 25, 23)", "rgb(236, 253, 245)"];
  const said = () => page.locator("article > p:not(.card)").allTextContents();

  // The code streams, and the preview follows.
  await page.goto("/");
  await shows(preview.getByText("Your app will appear here."));
  await page.evaluate(() => {
    window.codeSeen = new Set();
    const note = () => window.codeSeen.add(document.querySelector("details[open] pre")?.textContent ?? "");
    new MutationObserver(note).observe(document.body, { subtree: true, childList: true, characterData: true });
  });
  await press("Build a page for a bakery");
  await shows(preview.getByRole("heading", { name: "The Corner Bakery" }));
  const codeSeen = await page.evaluate(() => [...window.codeSeen]);
  expect(codeSeen.filter((code) => code.startsWith("<!doctype") && !code.includes("</html>")).length).toBeGreaterThan(
    1,
  );
  await press("Make it dark");
  await becomes(background, dark);

  // A restore takes back only the files.
  await press("Restore version 1");
  await becomes(background, cream);
  await press("Restore version 2");
  await becomes(background, dark);
  expect(await said()).toContain("It is dark now.");

  // An edit takes back the conversation too.
  await page.getByRole("button", { name: "Edit" }).nth(1).click();
  await page.getByLabel("Message").fill("Make it <green>");
  await press("Send");
  await becomes(background, green);
  await shows(page.getByText("It is green now."));
  expect((await said()).slice(3)).toEqual(["Make it <green>", "I will write theme.css.", "It is green now."]);

  // Nothing is public until it is approved.
  const id = await page.getByLabel("App", { exact: true }).inputValue();
  const site = () => fetch(`${first.url}/sites/${id}/theme.css`);
  await press("Publish it");
  await press("Deny");
  await shows(page.getByText("Denied."));
  await press("Publish it");
  await shows(page.getByRole("button", { name: "Approve" }));
  expect((await site()).status).toBe(404);

  // The question outlasts a deploy, which also brings a key.
  expect(await first.end("SIGTERM")).toEqual({ code: 0, printed: expect.stringMatching(/^The app builder.*\n$/) });
  const withKey = { ...world.env, OFFSHOOT_MODEL: "", PORT: first.port };
  await press("Approve");
  await shows(page.getByRole("alert"));
  await using second = await startServer(world, withKey);
  expect(second.model).toBe("anthropic/claude-sonnet-5-5");
  world.provider.reply("It is public.");
  await press("Try again");
  await shows(page.getByText("It is public."));
  const link = await page.getByRole("link", { name: "Open the site" }).getAttribute("href");
  const published = await fetch(first.url + link);
  expect(published.headers.get("content-security-policy")).toBe("sandbox allow-scripts");
  expect(await published.text()).toContain("The Corner Bakery");

  // A kill in the middle of a run. The page is not loaded again.
  const before = await said();
  const [heading, theme] = [write("index.html", "<h1>Closed</h1>"), write("theme.css", "/* Plain */")];
  world.provider.reply(say("First the page.", heading), hang("Never finished"), say("Now the theme.", theme), "Done.");
  await page.getByLabel("Message").fill("Close the shop");
  await press("Send");
  await shows(page.getByText("Never finished"));
  await second.end("SIGKILL");
  await shows(page.getByText("Reconnecting…"));
  await using _third = await startServer(world, withKey);
  await becomes(said, [...before, "Close the shop", "First the page.", "Now the theme.", "Done."]);
  await hides(page.getByRole("button", { name: "Stop" }));
  await shows(preview.getByRole("heading", { name: "Closed" }));
  expect(world.provider.requests).toHaveLength(5);
  expect(await (await site()).text()).toContain("#ecfdf5");

  // Stop ends the run itself, and a new page has the same history.
  world.provider.reply(hang("On and on"));
  await press("Make it dark");
  await shows(page.getByText("On and on"));
  await press("Stop");
  await hides(page.getByRole("button", { name: "Stop" }));
  const streamed = await said();
  await page.reload();
  await becomes(said, streamed);

  // The other customer has an app of its own, and no route gives it this one.
  await page.getByRole("link", { name: "globex" }).click();
  await shows(preview.getByText("Your app will appear here."));
  expect([await said(), await page.locator("option").count()]).toEqual([[], 1]);
  const request = (route, Customer) => {
    const [method, path] = route.split(" ");
    const headers = { Customer, Origin: first.url };
    return fetch(`${first.url}/api/apps/${id}/${path}`, { method, headers }).then(({ status }) => status);
  };
  const routes = ["GET chat", "GET chat/x/stream", "POST chat", "POST stop", "POST restore/1", "POST preview"];
  for (const [customer, statuses] of [
    ["globex", [404, 404, 404, 404, 404, 404]],
    ["nobody", [401, 401, 401, 401, 401, 401]],
    ["acme", [200, 204, 400, 200, 200, 200]],
  ])
    for (const [index, route] of routes.entries())
      expect(await request(route, customer), `${customer} ${route}`).toBe(statuses[index]);
  await page.goto(`/?customer=globex&app=${id}`);
  await shows(page.getByText("That was not found."));
  expect(faults).toEqual([]);
});
