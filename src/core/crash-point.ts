const armed = process.env.OFFSHOOT_CRASH_AT;

/** Names a moment between two durable steps. With `OFFSHOOT_CRASH_AT=name`, the process is killed there. */
export function crashPoint(name: string): void {
  if (name === armed) process.kill(process.pid, "SIGKILL");
}

const pauseAt = process.env.OFFSHOOT_PAUSE_AT;

/** With `OFFSHOOT_PAUSE_AT=name`, the caller says so on stderr and waits for SIGUSR2. The rest of the process runs on. */
export async function pausePoint(name: string): Promise<void> {
  if (name !== pauseAt) return;
  // A listener for a signal does not keep the process alive.
  const keepAlive = setInterval(() => {}, 60_000);
  await new Promise((resume) => {
    process.once("SIGUSR2", resume);
    process.stderr.write(`Paused at ${name}.\n`);
  });
  clearInterval(keepAlive);
}
