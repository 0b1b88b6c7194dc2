import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { bash, writeFiles } from "../support/world.ts";
import { becomes, hasChromium, shows, startBoard } from "./browser.ts";

/** It prints its environment and each request, so its output holds all that it was ever given. */
const server = `
const page = require("node:fs").readFileSync("page.txt", "utf8");
if (page.includes("broken")) throw new Error("Cannot parse <page>");
console.log(JSON.stringify(process.env));
require("node:http").createServer((request, response) => {
  console.log(JSON.stringify([request.url, request.headers]));
  if (request.url === "/crash") process.exit(3);
  response.setHeader("content-type", "text/html");
  response.end("<h1>" + page.trim() + " at " + request.url + "</h1>");
}).listen(process.env.PORT, process.env.HOST);
`;

describe.skipIf(!has("Chromium", hasChromium))("previews", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({ files: { "server.cjs": server, "page.txt": "plain\n" } });
  });
  afterAll(() => board?.close());

  test("a session and its forks run side by side, and no preview can reach the board", async () => {
    const { world, client, url, link } = board;
    const { sessions } = client;
    await world.begin("blue", "Make it blue", bash("echo blue > page.txt"));
    for (const name of ["green", "broken"]) {
      world.provider.reply(bash(`echo ${name} > page.txt`), "Done.");
      await sessions.fork("blue", { name, prompt: `Make it ${name}` });
      await becomes(async () => (await sessions.get(name)).status, "idle");
    }

    await using page = await board.open("/s/blue/preview");
    await shows(page.getByText("dev: npm run dev -- --port $PORT"));
    writeFiles(world.repo, { ".offshoot/config.yaml": `dev: '"${process.execPath}" server.cjs'\n` });
    await page.getByRole("button", { name: "Check again" }).click();
    await shows(page.getByText("This project's settings are not trusted yet"));
    await world.json("trust");
    await page.getByRole("button", { name: "Check again" }).click();

    const column = (name) => page.getByRole("region", { name: `Preview of ${name}` });
    const says = (name, text) => shows(column(name).frameLocator("iframe").getByText(text, { exact: true }));
    async function load(path) {
      await page.getByLabel("Path in every preview").fill(path);
      await page.keyboard.press("Enter");
    }
    await page.getByRole("button", { name: "Start all" }).click();
    await says("blue", "blue at /");
    await says("green", "green at /");
    await shows(column("broken").getByText("The service 'dev' exited with code 1."));
    await shows(column("broken").getByRole("log").getByText("Error: Cannot parse <page>"));

    await page.getByRole("checkbox", { name: "broken" }).uncheck();
    await load("//cart?id=1");
    await page.reload();
    await says("blue", "blue at /cart?id=1");
    await says("green", "green at /cart?id=1");
    expect(await column("broken").count()).toBe(0);
    await column("blue").getByRole("button", { name: "Output" }).click();
    await shows(column("blue").getByRole("log").getByText("/cart?id=1"));

    const frame = await (await column("blue").locator("iframe").elementHandle()).contentFrame();
    const seen = await frame.evaluate(async (boardUrl) => {
      const send = (to, init) => fetch(to, { credentials: "include", mode: "no-cors", ...init }).catch(() => {});
      const body = JSON.stringify({ name: "by-a-preview" });
      await send(`${boardUrl}/v1/sessions`, { method: "POST", body });
      const read = await send(`${boardUrl}/v1/sessions`, { mode: "cors" });
      const underBoardsHost = `http://${new URL(boardUrl).hostname}:${location.port}`;
      await send(`${underBoardsHost}/under-the-boards-host`);
      const isRefused = (act) =>
        Promise.resolve()
          .then(act)
          .then(
            () => false,
            () => true,
          );
      return {
        read: read?.status ?? "refused",
        known: document.cookie + document.referrer,
        opened: window.open(underBoardsHost) !== null,
        parentRefused: await isRefused(() => parent.document.title),
        moveRefused: await isRefused(() => Object.assign(top.location, { href: underBoardsHost })),
      };
    }, url);
    expect(seen).toEqual({ read: "refused", known: "", opened: false, parentRefused: true, moveRefused: true });
    const refused = () => board.log().flatMap(({ method, status }) => (status === 403 ? method : []));
    await becomes(refused, ["POST", "GET"]);
    expect((await sessions.list()).data.map(({ name }) => name)).toEqual(["broken", "green", "blue"]);

    // Cookies ignore ports, so one of the board's would go to a server that the user opens under the board's host.
    const tab = await page.context().newPage();
    await tab.goto(`http://${new URL(url).hostname}:${new URL(frame.url()).port}/in-a-tab`);
    await shows(tab.getByText("blue at /in-a-tab"));
    expect(await tab.evaluate(() => localStorage.length + sessionStorage.length)).toBe(0);
    await tab.close();
    expect(await page.context().cookies()).toEqual([]);
    const given = async () => (await sessions.serviceOutput("blue", "dev")).output;
    await becomes(async () => (await given()).includes("/in-a-tab"), true);
    expect(await given()).toMatch(/"PORT".*under-the-boards-host/s);
    expect(await given()).not.toContain(new URL(link).searchParams.get("token"));
    expect(await given()).not.toMatch(/"(cookie|authorization|offshoot-board-token)"/);

    // The preview follows a rewind, and says when its server has ended by itself.
    await sessions.rewind("green", { before: 1 });
    await says("green", "plain at /cart?id=1");
    await column("blue").getByRole("button", { name: "Stop" }).click();
    await shows(column("blue").getByText("Not running"));
    await load("/crash");
    await shows(column("green").getByText("The service 'dev' exited with code 3."));
    await load("/");
    await column("green").getByRole("button", { name: "Start" }).click();
    await says("green", "plain at /");
  });
});
