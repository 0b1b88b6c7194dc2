import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { hasProgram } from "../git/support.ts";
import { hang } from "../support/provider/index.ts";
import { createWorld, textAt, writeFiles } from "../support/world.ts";
import { hasTerminal, keys, openChat } from "./terminal.ts";

test("the chat is refused where there is no terminal", async () => {
  await using world = await createWorld();
  expect(await world.offshoot("chat")).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringContaining("needs a terminal"),
  });
});

describe.skipIf(!hasTerminal)("on a terminal", () => {
  test.each([
    ["outside git", { git: false }, /^Error: .*not in a git repository.\nHint: .*--here/],
    ["with no key", { env: { ANTHROPIC_API_KEY: "" } }, /^Error: .*ANTHROPIC_API_KEY is not set.\nHint: /],
  ])("%s it says why, and leaves nothing else on the screen", async (_, options, message) => {
    await using world = await createWorld(options);
    await using chat = openChat(world, "", { columns: 300 });
    expect(await chat.ended()).toBe(2);
    expect(chat.text).toMatch(message);
    expect(chat.text.split("\n")).toHaveLength(2);
  });

  test("SIGTERM restores the terminal, and the run can be taken up again", async () => {
    await using world = await createWorld();
    world.provider.reply(hang("Half way"), "All the way.");
    await using chat = openChat(world);
    await chat.rests();
    chat.type("go\r");
    await chat.sees("Half way");
    chat.signal("SIGTERM");
    expect(await chat.ended()).toBe(143);

    await using again = openChat(world, "--continue");
    await again.sees("Its last run was interrupted.");
    again.type(keys.enter);
    await again.rests("All the way.");
    expect(world.provider.requests.map(({ prompt }) => prompt)).toEqual(["go", "go"]);
  });

  test("a message that is sent before the session is open waits for it", async () => {
    await using world = await createWorld();
    const gate = `export default (api) => api.on("session_start", async () => {
      while (!process.getBuiltinModule("fs").existsSync("go")) await new Promise((wake) => setTimeout(wake, 10));
    });`;
    writeFiles(world.root, { "gate.js": gate });
    world.provider.reply("It holds 0.");
    await using chat = openChat(world, `--extension ${join(world.root, "gate.js")}`);
    await chat.sees("Opening");
    chat.type("read @a\r");
    await chat.sees("pending: read @a");
    writeFiles(world.repo, { go: "" });
    await chat.rests("It holds 0.");
    expect(world.provider.requests[0].text).toContain('<file name="a">\n1\t0');
  });

  test.skipIf(!hasProgram("ssh-keygen"))("git is left the terminal for a passphrase and a password", async () => {
    await using world = await createWorld();
    const logins = new Set();
    await using server = createServer(({ headers: { authorization } }, response) => {
      if (authorization) logins.add(atob(authorization.replace("Basic ", "")));
      response.writeHead(401, { "www-authenticate": "Basic", connection: "close" }).end();
    }).listen(0, "127.0.0.1");
    await once(server, "listening");
    world.git("remote", "add", "origin", `http://me@127.0.0.1:${server.address().port}/project.git`);
    const key = join(world.root, "key");
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-a", "1", "-N", "open sesame", "-f", key]);
    for (const setting of ["gpg.format ssh", `user.signingKey ${key}`, "commit.gpgSign true"])
      world.git("config", ...setting.split(" "));

    await using chat = openChat(world);
    await chat.rests();
    await chat.send("!echo 1 > b", "It changed b.");
    chat.type("/commit One\r");
    await chat.sees(/Enter passphrase.*:$/);
    chat.type(keys.ctrlC);
    await chat.sees("› /commit One");
    chat.type(keys.enter);
    await chat.sees(/Enter passphrase.*Enter passphrase.*:$/s);
    await chat.send("open sesame", "Committed 1 file");
    chat.type("/push\r");
    await chat.sees(/Password for .*:$/);
    await chat.send("hunter2", "Authentication failed");
    expect([...logins]).toContain("me:hunter2");
    expect(chat.text + textAt(world.home, "chat-history.jsonl")).not.toMatch(/sesame|hunter2/);
  });

  test("SIGHUP restores the terminal, and leaves no unused session", async () => {
    await using world = await createWorld();
    await using chat = openChat(world);
    await chat.rests();
    chat.signal("SIGHUP");
    expect(await chat.ended()).toBe(129);
    expect(world.git("branch", "--format=%(refname:short)")).toBe("main");
  });

  test("an uncaught error restores the terminal, and is told with no stack", async () => {
    await using world = await createWorld();
    const handler = `() => setImmediate(() => { throw new Error("Out of nowhere."); })`;
    writeFiles(world.root, {
      "bad.js": `export default (api) => api.registerCommand("bad", { handler: ${handler} });`,
    });
    await using chat = openChat(world, `--extension ${join(world.root, "bad.js")}`);
    await chat.rests();
    chat.type("/bad\r");
    expect(await chat.ended()).toBe(1);
    expect(chat.text).toMatch(/Error: Out of nowhere\.\nHint: .*$/);
  });
});
