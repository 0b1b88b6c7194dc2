import fs from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fileSettingsReader } from "../../src/agents/file-settings.ts";
import { trust } from "../../src/agents/trust.ts";
import { defaultFileSettings } from "../../src/core/file-settings.ts";
import { scratchFolder } from "../support/commands.ts";

function settings() {
  const root = scratchFolder();
  const [home, repository] = [join(root, "home"), join(root, "repo")];
  for (const folder of [home, join(repository, ".offshoot")]) fs.mkdirSync(folder, { recursive: true });
  const notices: string[] = [];
  const read = fileSettingsReader(home, (text) => notices.push(text));
  return {
    notices,
    read: () => read(repository),
    trust: () => trust(home, repository),
    writeOwn: (text: string) => fs.writeFileSync(join(home, "config.yaml"), text),
    writeProject: (text: string) => fs.writeFileSync(join(repository, ".offshoot/config.yaml"), text),
  };
}

test("a trusted repository adds to the user's patterns and changes single limits", async () => {
  const { read, trust, writeOwn, writeProject } = settings();
  expect(await read()).toEqual(defaultFileSettings);
  writeOwn("exclude: [data/]\nlimits: {file: 100, localPaths: 7, database: 0}");
  writeProject("exclude: ['*.ckpt']\nlimits: {file: 200, localSize: 300, history: 400}");
  expect(await read()).toEqual({
    exclude: ["data/"],
    allowRead: [],
    limits: { ...defaultFileSettings.limits, fileBytes: 100, localPaths: 7, databaseBytes: 0 },
  });
  await trust();
  expect(await read()).toEqual({
    exclude: ["data/", "*.ckpt"],
    allowRead: [],
    limits: { fileBytes: 200, localBytes: 300, localPaths: 7, historyBytes: 400, databaseBytes: 0 },
  });
  expect(await read()).toBe(await read());
});

test.each([
  ["4096", 4096],
  ["2GB", 2e9],
  ["1.5 GiB", 1.5 * 2 ** 30],
  ["10m", 10 * 2 ** 20],
  ["12 B", 12],
])("the size %s is %d bytes", async (size, bytes) => {
  const { read, writeOwn } = settings();
  writeOwn(`limits: {file: ${size}}`);
  expect((await read()).limits.fileBytes).toBe(bytes);
});

test.each([
  ["limits: {file: lots}", "line 1: 'lots' is not a size"],
  ["limits: {file: -1}", "'-1' is not a size"],
  ["limits: {file: 1.5}", "'1.5' is not a size"],
  ["limits: {history: 99999999TB}", "is not a size"],
  ["limits:\n  file:", "line 2: this value is not a size"],
  ["limits: {localPaths: 2GB}", "'limits.localPaths' must be a number"],
  ["limits: {files: 1}", "unknown key 'files'"],
  ["exclude: data/", "'exclude' must be a list"],
  ["exclude: ['']", "a pattern must be one line"],
])("%j is refused", async (config, message) => {
  const { read, writeOwn } = settings();
  writeOwn(config);
  await expect(read()).rejects.toMatchObject({ code: "bad_input", message: expect.stringContaining(message) });
});

test("a config that breaks during a run leaves the earlier settings in use, and is reported once", async () => {
  const { read, writeOwn, notices } = settings();
  writeOwn("exclude: [data/]");
  const before = await read();
  writeOwn("exclude: [data/, ");
  expect([await read(), await read()]).toEqual([before, before]);
  expect(notices).toEqual([expect.stringContaining("config.yaml, line 1")]);
});
