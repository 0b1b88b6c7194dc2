import { runUserCommand } from "../../../sessions/files/user-command.ts";
import { operate } from "../sessions.ts";
import type { Command } from "./context.ts";

/** `!command`. */
export const shell: Command = {
  title: "Running",
  takes: "COMMAND",
  canStop: true,
  async run({ offshoot, host, transcript, signal, catchUp }, command) {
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
