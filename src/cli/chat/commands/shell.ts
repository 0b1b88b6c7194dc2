import { badInput } from "../../../core/errors.ts";
import { runUserCommand } from "../../../sessions/files/user-command.ts";
import { operate } from "../sessions.ts";
import type { Command } from "./context.ts";

/** With no terminal these wait for ever. With a flag they may well be scripted, as in `vim -es`. */
const fullScreenProgram = /^(vi|n?vim|view|vimdiff|nano|emacs|hx|micro|[hb]top|tig|lazygit)( +[^-+\s][^\s;&|<]*)*$/;

/** `!command`. */
export const shell: Command = {
  title: "Running",
  takes: "COMMAND",
  canStop: true,
  async run({ offshoot, host, transcript, signal, catchUp }, command) {
    if (fullScreenProgram.test(command)) {
      const hint = `Press Ctrl-Z, or open another terminal, and run: offshoot exec ${host.session.name} -- ${command}`;
      throw badInput("That program needs a terminal, and a command here has none.", hint);
    }
    const onOutput = (text: string) => transcript.showShellOutput(text);
    transcript.shell = { command, output: "" };
    try {
      await operate(offshoot, host.session, (runtime, session) =>
        runUserCommand(runtime, session, command, { signal, onOutput }),
      );
      await catchUp();
    } finally {
      transcript.shell = undefined;
    }
  },
};
