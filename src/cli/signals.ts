import { isatty } from "node:tty";

/** Keeps this process alive while a program of the user's has the terminal, so that it can pass on the exit code. */
export function passSignalsOn(kill: (signal: NodeJS.Signals) => unknown): void {
  // A terminal sends Ctrl-C and Ctrl-\ to the program by itself.
  for (const signal of ["SIGINT", "SIGQUIT"] as const) process.on(signal, () => isatty(0) || kill(signal));
  for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => kill(signal));
}
