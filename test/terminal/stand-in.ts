// Opens a session in a program that does nothing, in place of Claude Code.
import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { textAt, until, writeFiles } from "../support/world.ts";

/** Resolves once the program runs. The session is open until the result is disposed of. */
export async function openInStandIn(world, ...flags) {
  writeFiles(world.root, { "bin/claude": `#!/bin/sh\necho $$ > ${world.root}/started\nexec sleep 600\n` });
  chmodSync(join(world.root, "bin/claude"), 0o755);
  rmSync(join(world.root, "started"), { force: true });
  const running = world.start("claude", ...flags, { env: { PATH: `${join(world.root, "bin")}:${world.env.PATH}` } });
  await until(() => textAt(world.root, "started"));
  const pid = Number(textAt(world.root, "started"));
  return { running, pid, [Symbol.asyncDispose]: () => running.kill("SIGTERM") };
}
