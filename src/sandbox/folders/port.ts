import { randomInt } from "node:crypto";
import { createServer } from "node:net";
import { refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { isPortReserved } from "../../store/files/sandboxes.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";

/** These ports lie below the range that systems hand out, and above the ports that dev servers default to. */
const ports = { from: 20_000, to: 32_000 };

/** Gives the sandbox a port that no other has, and that nothing is listening on. */
export async function reservePort(lock: SandboxLock): Promise<void> {
  const { db } = lock.sandbox.runtime.store;
  for (let attempt = 0; attempt < 200; attempt++) {
    const port = randomInt(ports.from, ports.to);
    if ((await isPortReserved(db, port)) || (await isInUse(port))) continue;
    try {
      return await lock.commit({ port });
    } catch (error) {
      if (!(await isPortReserved(db, port))) throw error; // Otherwise another process was quicker.
    }
  }
  throw refused("No port is left for this sandbox.", phrase`Free idle sandboxes with ${action("gc")}.`);
}

function isInUse(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once("error", (error: NodeJS.ErrnoException) => resolve(error.code === "EADDRINUSE"));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(false)));
  });
}
