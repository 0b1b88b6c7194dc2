import type { ChildProcess } from "node:child_process";
import { isatty } from "node:tty";

/** After the program has exited, a second Ctrl-C must not cut short what is still being recorded. */
const afterExitMs = 5000;

/** Keeps this process alive while a program of the user's has the terminal, so that it can pass on the exit code. */
export function passSignalsOn(child: ChildProcess): void {
  for (const signal of ["SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP"] as const) {
    // A terminal sends Ctrl-C and Ctrl-\ to the program by itself.
    const isFromTerminal = (signal === "SIGINT" || signal === "SIGQUIT") && isatty(0);
    const pass = () => isFromTerminal || child.kill(signal);
    process.on(signal, pass);
    child.once("exit", () => setTimeout(() => process.off(signal, pass), afterExitMs).unref());
  }
}
