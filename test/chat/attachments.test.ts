import { rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { readClipboard } from "../../src/cli/chat/input/clipboard.ts";
import { FileIndex } from "../../src/cli/chat/input/file-index.ts";
import { imagePathsIn } from "../../src/cli/chat/input/images.ts";
import { mentionOf, mentionsIn } from "../../src/core/text/mentions.ts";
import { scopeBehind } from "../../src/library/adapter/check.ts";
import { getSandbox } from "../../src/store/files/sandboxes.ts";
import { createWorld, writeFiles } from "../support/world.ts";
import { startChat } from "./in-process.ts";
import { keys, paste } from "./terminal.ts";

const png = (background) =>
  sharp({ create: { width: 4, height: 4, channels: 3, background } })
    .png()
    .toBuffer();

describe("@file", () => {
  test.each([
    ["see @a.ts, and (@b/c.ts).", [{ path: "a.ts" }, { path: "b/c.ts" }]],
    [
      "@a.ts:3-5 @b#L7",
      [
        { path: "a.ts", lines: { first: 3, last: 5 } },
        { path: "b", lines: { first: 7, last: 7 } },
      ],
    ],
    ['@"my notes.md":2?', [{ path: "my notes.md", lines: { first: 2, last: 2 } }]],
    ["mail me@example.com, `@code` or @ alone @...", []],
  ])("%s", (text, files) => {
    expect(mentionsIn(text).map(({ readings }) => readings.at(-1))).toEqual(files);
  });

  test.each(["a b", '"quoted"', "two\nlines", "back\\ slash", "wow!", "a:1"])("%j is read as it is written", (path) => {
    expect(mentionsIn(`see ${mentionOf(path)} now`)[0].readings[0].path).toBe(path);
  });

  const index = new FileIndex([
    "src/chat/controller.ts",
    "src/chat.ts",
    "docs/chat.md",
    "My Notes.md",
    "cafe\u0301.txt",
  ]);
  test.each([
    ["", ["src/", "docs/", "café.txt".normalize("NFD"), "My Notes.md"]],
    ["chat.", ["src/chat.ts", "docs/chat.md", "src/chat/controller.ts"]],
    ["./src/", ["src/", "src/chat/", "src/chat.ts"]],
    ["chctl", ["src/chat/controller.ts"]],
    ["mynotes", ["My Notes.md"]],
    ["café", ["cafe\u0301.txt"]],
  ])("%j completes", (typed, best) => {
    expect(index.find(typed).slice(0, best.length)).toEqual(best);
  });

  test("is completed before there is a folder, and reaches the model as read gives it", async () => {
    const long = Array.from({ length: 3000 }, (_, n) => `line ${n + 1}\n`).join("");
    const files = {
      "my notes.md": "Buy milk.\n",
      long,
      wide: "x".repeat(3000),
      ".gitignore": ".env\n",
      "a.bin": "\0\0",
      "bad.png": Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    };
    await using world = await createWorld({ files });
    await using chat = await startChat(world);
    chat.type("sum up @mynot");
    await chat.sees("→ my notes.md");
    const { sandboxId } = chat.host.session;
    expect(await getSandbox(scopeBehind(chat.offshoot).runtime.store.db, sandboxId)).toMatchObject({ written: null });
    chat.type(keys.enter);
    expect(chat.input).toBe('sum up @"my notes.md" ');

    const folder = await chat.host.session.path();
    writeFiles(folder, { ".env": "API_TOKEN=sk-live-0123456789abcdef\n" });
    world.provider.reply("Read them.", "Again.");
    await chat.send(
      "@.env @long @long:2999-3000, @long:1-2 @long:9-2500 @wide @a.bin @bad.png @lonk.  @nowhere.ts @someone ok",
      "Read them.",
    );
    const { text, images } = world.provider.requests[0];
    expect(text).toContain('<file name="my notes.md">\n1\tBuy milk.\n</file>');
    expect(text).toContain('<file name="long:2999-3000">\n2999\tline 2999\n3000\tline 3000\n</file>');
    expect(text).toMatch(/2000\tline 2000\n\[There is more/);
    expect(text).toContain("API_TOKEN=[secret:API_TOKEN");
    expect(text).not.toContain("0123456789abcdef");
    expect(images).toEqual([]);
    expect(chat.text.match(/(?<=· )(@|Only).*/g)).toEqual([
      ...["long", "long:9-2500", "wide"].map(
        (name) => `Only a part of ${name} is attached. The agent can read the rest.`,
      ),
      "@a.bin is not attached: a.bin is a binary file of 2 B.",
      expect.stringMatching(/^@bad.png is not attached: bad.png is a damaged image/),
      "@nowhere.ts is not attached: nowhere.ts does not exist.",
    ]);

    // A file that is new is offered, Esc closes the list and keeps the text, and a name in full is sent at once.
    writeFiles(folder, { "fresh.txt": "new\n" });
    chat.type("@fresh");
    await chat.sees("→ fresh.txt");
    chat.type(keys.escape);
    expect([chat.input, chat.text.includes("→ fresh.txt")]).toEqual(["@fresh", false]);
    await chat.send(".txt", "Again.");
    expect(world.provider.requests[1].text).toContain("1\tnew");
  });

  test("has a limit for all files together, and follows no link to the user's credentials", async () => {
    const names = ["a", "b", "c", "d", "e"];
    await using world = await createWorld({
      files: Object.fromEntries(names.map((name) => [name, `${name.repeat(99)}\n`.repeat(450)])),
    });
    writeFiles(world.env.HOME, { ".ssh/id_ed25519": "very private\n" });
    await using chat = await startChat(world);
    symlinkSync(join(world.env.HOME, ".ssh/id_ed25519"), join(await chat.host.session.path(), "key"));
    world.provider.reply("Done.");
    await chat.send("@a @b @c @d @e @key go", "Done.");
    expect(chat.text).toMatch(/@key is not attached.*The message has no room for e\./s);
    expect(world.provider.requests[0].text.match(/(?<=<file name=")\w+/g)).toEqual(["a", "b", "c", "d"]);
  });
});

describe("images", () => {
  test.each([
    ["/tmp/a\\ b\\'s.png ", ["/tmp/a b's.png"]],
    ["'/tmp/it'\\''s.PNG' \"/tmp/c d.jpg\"", ["/tmp/it's.PNG", "/tmp/c d.jpg"]],
    ["/tmp/Screen Shot 1.png", ["/tmp/Screen Shot 1.png"]],
    ["file:///tmp/a%20b.webp\nfile:///tmp/c.gif\n", ["/tmp/a b.webp", "/tmp/c.gif"]],
    ["look at /tmp/a.png", []],
    ["assets/logo.png", []],
    ["/tmp/a.txt", []],
  ])("a paste of %j", (text, paths) => {
    expect(imagePathsIn(text)).toEqual(paths);
  });

  test("are sent unless their marks are deleted, and come back with a rewind", async () => {
    await using world = await createWorld();
    const [red, blue] = [await png("red"), await png("blue")];
    writeFiles(world.root, { "red one.png": red, "blue.png": blue, "fake.png": "text" });
    await using chat = await startChat(world);
    chat.type(`see${paste(`'${world.root}/red one.png'`)}${paste(pathToFileURL(join(world.root, "blue.png")).href)}`);
    expect(chat.input).toBe("see [image 1: red one.png] [image 2: blue.png] ");
    rmSync(join(world.root, "red one.png"));
    chat.type(`\x7f\x7f${paste(join(world.root, "fake.png"))}`);
    expect(chat.input).toBe(`see [image 1: red one.png] ${world.root}/fake.png`);
    expect(chat.text).toContain("fake.png is not attached: it is not a PNG");

    world.provider.reply("Red.", "Still red.");
    await chat.send("\x17[image 9: old.png]", "Red.");
    expect(chat.text).toContain("[image 9: old.png] is from an earlier chat");
    chat.type("/rewind\r");
    await chat.sees("Rewind: before");
    chat.type(keys.enter);
    await chat.sees("Rewind?");
    await chat.send("", "Rewound.");
    await chat.send("", "Still red.");
    const sent = { mediaType: "image/png", data: red.toString("base64") };
    expect(world.provider.requests.map(({ images }) => images)).toEqual([[sent], [sent]]);
  });

  test.each([
    [{}, "There is no clipboard here"],
    [{ DISPLAY: ":0" }, "needs xclip"],
    [{ WAYLAND_DISPLAY: "wayland-0", DISPLAY: ":0" }, "needs wl-clipboard"],
  ])("Ctrl-V with %j and no program says why it has no image", async (env, message) => {
    await expect(readClipboard({ ...env, PATH: "/nowhere" }, "linux")).rejects.toThrow(message);
  });
});
