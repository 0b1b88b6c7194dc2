// `offshoot claude` or `offshoot codex` on a real pseudo-terminal, read through a terminal emulator.
import { spawn } from "node:child_process";
import { once } from "node:events";
import xterm from "@xterm/headless";
import { shellWord } from "../../src/exec/shell-word.ts";
import { keys, paste } from "../chat/terminal.ts";
import { nodeFlags } from "../support/node.ts";
import { main, textAt, until, writeFiles } from "../support/world.ts";

const [cols, rows] = [120, 50];
/** A key that has had no effect for this long is taken for dropped. */
const repeatKeyMs = 2000;
const clearLine = "\x15";

/** Answers "Trust this folder?" for both agents ahead of time. It says nothing about Codex's hooks. */
export function trustFolder({ env: { HOME } }, folder) {
  const claude = JSON.parse(textAt(HOME, ".claude.json"));
  claude.projects = { ...claude.projects, [folder]: { hasTrustDialogAccepted: true } };
  writeFiles(HOME, {
    ".claude.json": JSON.stringify(claude),
    ".codex/config.toml": `${textAt(HOME, ".codex/config.toml")}\n[projects."${folder}"]\ntrust_level = "trusted"\n`,
  });
}

export function openScreen(world, ...args) {
  const offshoot = [process.execPath, ...nodeFlags, main, ...args].map(shellWord).join(" ");
  const command = `stty cols ${cols} rows ${rows}; exec ${offshoot}`;
  const child = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], {
    cwd: world.repo,
    env: { ...world.env, TERM: "xterm-256color" },
  });
  const emulator = new xterm.Terminal({ cols, rows, allowProposedApi: true });
  const type = (text) => void child.stdin.write(text);
  child.stdin.on("error", () => {});
  child.stdout.on("data", (bytes) => emulator.write(bytes));
  // The agents ask the terminal where the cursor is and what it can do, and wait for the answers.
  emulator.onData(type);

  const screen = {
    type,
    exitCode: once(child, "close").then(([code]) => code),
    get text() {
      const { active } = emulator.buffer;
      const lineAt = (_, y) => active.getLine(active.baseY + y)?.translateToString(true);
      return Array.from({ length: rows }, lineAt).join("\n").replaceAll("\u00a0", " ").trimEnd();
    },
    shows: (wanted) => (typeof wanted === "string" ? screen.text.includes(wanted) : wanted.test(screen.text)),
    until: (check, what = undefined) =>
      until(check, what).catch((error) => {
        throw new Error(`${error.message}\nThe terminal shows:\n${screen.text}`);
      }),
    sees: (wanted) => screen.until(() => screen.shows(wanted), String(wanted)),

    /** What is in the agent's editor, which lies between two rules. Undefined while that is not shown. */
    get input() {
      return /^─+\n[❯›](.*)\n─+/m.exec(screen.text)?.[1].trim();
    },

    /** Presses a key until it has its effect. Both agents drop the keys that come just as a dialog opens. */
    press(key, hasWorked) {
      let pressedAt = 0;
      return screen.until(
        async () => {
          if (await hasWorked()) return true;
          if (Date.now() - pressedAt < repeatKeyMs) return false;
          pressedAt = Date.now();
          type(key);
        },
        `${JSON.stringify(key)} to lead to ${hasWorked}`,
      );
    },

    /** Puts this text in the editor, in place of what is there, and sends it. */
    async send(text) {
      await screen.until(() => screen.input !== undefined);
      await screen.press(clearLine + paste(text), () => screen.input === text);
      await screen.press(keys.enter, () => screen.input !== text);
    },

    /** Sends a prompt, and waits until the session has the whole turn. The last reply is a string. */
    async turn(session, prompt, ...replies) {
      world.model.reply(...replies);
      await screen.send(prompt);
      const isLastReply = ({ kind, text }) => kind === "assistant" && text === replies.at(-1);
      await screen.until(async () => (await world.entries(session)).some(isLastReply), replies.at(-1));
      await screen.sees(replies.at(-1));
      await screen.rests();
    },

    /** Waits until the agent shows its editor, and is not at work. */
    rests: () => screen.until(() => screen.input !== undefined && !screen.shows(/esc to interrupt/i)),

    async trustHooks() {
      await screen.sees("Hooks need review");
      await screen.press(keys.down, () => screen.shows(/› \d\. Trust all/));
      await screen.press(keys.enter, () => !screen.shows("Hooks need review"));
    },

    async quit() {
      await screen.send("/exit");
      return screen.exitCode;
    },
  };
  return screen;
}
