import { existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, vi } from "vitest";
import { newId } from "../../src/core/ids.ts";
import { Commands } from "../../src/exec/commands/commands.ts";
import type { ShellConfig } from "../../src/exec/commands/shell-config.ts";

/** A folder that is removed when the test ends. */
export function scratchFolder() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-test-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  return root;
}

/** A sandbox's folders in an Offshoot home, beside a fresh HOME, with commands that end with the test. */
export function commandBench({ confined = false } = {}) {
  const root = scratchFolder();
  const [home, userHome] = [join(root, "offshoot"), join(root, "user")];
  const [folder, outputFolder] = [join(home, "sandboxes/s/work"), join(home, "sandboxes/s/output")];
  for (const path of [folder, userHome]) mkdirSync(path, { recursive: true });
  const confinement = { hidden: [home], writable: [folder], readOnly: [outputFolder], network: true };
  const env = { PATH: process.env.PATH, HOME: userHome };
  const shell: ShellConfig = {
    sandboxId: "s",
    folder,
    outputFolder,
    port: 4321,
    env,
    confinement: confined ? confinement : undefined,
  };
  const commands = new Commands();
  onTestFinished(() => commands[Symbol.asyncDispose]());
  const run = (text: string, options = {}, changes: Partial<ShellConfig> = {}) =>
    commands.run({ ...shell, ...changes }, text, { id: newId(), ...options });
  return { root, home, userHome, folder, outputFolder, confinement, env, shell, commands, run };
}

export const eventually = (check: () => void) => vi.waitFor(check, { timeout: 30_000, interval: 10 });

export const untilFileHas = (file: string, text: string) =>
  eventually(() => expect(existsSync(file) && readFileSync(file, "utf8")).toContain(text));
