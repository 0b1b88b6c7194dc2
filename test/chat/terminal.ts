// The built command line on a real pseudo-terminal, read through a terminal emulator.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import xterm from "@xterm/headless";
import { expect } from "vitest";
import { has } from "../support/needs.ts";
import { nodeFlags } from "../support/node.ts";
import { main, textAt, until } from "../support/world.ts";

const version = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout;
export const hasTerminal = has("script, from util-linux", version?.includes("util-linux") === true);

export const keys = { enter: "\r", escape: "\x1b", up: "\x1b[A", down: "\x1b[B", ctrlC: "\x03", ctrlD: "\x04" };
export const paste = (text) => `\x1b[200~${text}\x1b[201~`;

export function openChat(world, args = "", { columns = 80, rows = 24, env = {} } = {}) {
  const notes = mkdtempSync(join(world.root, "terminal-"));
  const note = (name) => textAt(notes, name)?.trim();
  const command = [
    `trap : INT; stty cols ${columns} rows ${rows}; tty > "$NOTES/tty"; stty -g > "$NOTES/before"`,
    `sh -c 'echo $$ > "$NOTES/pid"; exec "$NODE" ${nodeFlags.join(" ")} "$MAIN" ${args}'`,
    `code=$?; stty -g > "$NOTES/after"; exit $code`,
  ].join("\n");
  const ours = { NODE: process.execPath, MAIN: main, NOTES: notes, TERM: "xterm-256color", SHELL: "/bin/sh" };
  const child = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], {
    cwd: world.repo,
    env: { ...world.env, ...ours, ...env },
  });
  const emulator = new xterm.Terminal({ cols: columns, rows, scrollback: 5000, allowProposedApi: true });
  const closed = once(child, "close");
  child.stdin.on("error", () => {});
  let shown = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => {
    chat.raw += text;
    // An update is shown whole or not at all, as terminals do it, so that no test reads half a frame.
    const begun = chat.raw.lastIndexOf("\x1b[?2026h");
    const upTo = begun > chat.raw.lastIndexOf("\x1b[?2026l") ? Math.max(shown, begun) : chat.raw.length;
    emulator.write(chat.raw.slice(shown, upTo));
    shown = upTo;
  });

  const chat = {
    raw: "",
    /** The scrollback and the screen. */
    get text() {
      const { active } = emulator.buffer;
      const lines = Array.from({ length: active.length }, (_, y) => active.getLine(y).translateToString().trimEnd());
      return lines.join("\n").trimEnd();
    },
    /** The line that the cursor is on. */
    get input() {
      const { active } = emulator.buffer;
      return active
        .getLine(active.baseY + active.cursorY)
        .translateToString()
        .trimEnd();
    },
    type: (text) => void child.stdin.write(text),

    async until(check) {
      await until(check).catch((error) => {
        throw new Error(`${error.message}\nThe terminal shows:\n${chat.text}`);
      });
    },
    sees: (wanted) =>
      chat.until(() => (typeof wanted === "string" ? chat.text.includes(wanted) : wanted.test(chat.text))),
    /** Waits until it shows `wanted`, nothing is at work, and the editor is empty. */
    async rests(wanted = "") {
      await chat.sees(wanted);
      await chat.until(() => chat.input.startsWith("› Type a message") && !/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]/.test(chat.text));
    },
    async send(text, wanted) {
      chat.type(`${text}\r`);
      await chat.rests(wanted);
    },
    resize(to) {
      emulator.resize(to, rows);
      execFileSync("stty", ["-F", note("tty"), "cols", String(to)]);
    },
    signal: (name) => process.kill(Number(note("pid")), name),

    /** Its exit code. However it ended, the terminal must be as it was found. */
    async ended() {
      const [code] = await closed;
      await new Promise((parsed) => emulator.write("", parsed));
      expect(note("after")).toBe(note("before"));
      expect(emulator.modes).toMatchObject({ bracketedPasteMode: false, wraparoundMode: true });
      expect(chat.raw.lastIndexOf("\x1b[?25h")).toBeGreaterThanOrEqual(chat.raw.lastIndexOf("\x1b[?25l"));
      expect(chat.text).not.toContain("Type a message");
      return code;
    },
    async [Symbol.asyncDispose]() {
      if (child.exitCode === null && note("pid") && !note("after")) chat.signal("SIGKILL");
      await closed;
    },
  };
  return chat;
}
