const armed = process.env.OFFSHOOT_CRASH_AT;

/** Names a moment between two durable steps. With `OFFSHOOT_CRASH_AT=name`, the process is killed there. */
export function crashPoint(name: string): void {
  if (name === armed) process.kill(process.pid, "SIGKILL");
}
