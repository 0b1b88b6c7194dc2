import { spawnSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { has, hasBubblewrap } from "../support/needs.ts";
import { writeFiles } from "../support/world.ts";

export const hasProgram = (name) => has(name, spawnSync("sh", ["-c", `command -v ${name}`]).status === 0);

/** The values of `OFFSHOOT_CONFINE` that can be tried here. */
export const confineModes = has("bubblewrap", hasBubblewrap) ? ["on", "off"] : ["off"];

/** Writes executable shell scripts. */
export function writeScripts(folder, scripts) {
  for (const [path, text] of Object.entries(scripts)) {
    writeFiles(folder, { [path]: `#!/bin/sh\n${text}\n` });
    chmodSync(join(folder, path), 0o755);
  }
}

/** Has the agent run `command`, and gives what it printed, without our notes. */
export async function agentSays(bench, session, command) {
  await bench.run(session, command);
  return bench.provider.requests.at(-1).results.at(-1).text.split("[Offshoot]")[0].trim();
}

/** A command that commits, and prints `refused` if that fails. */
export const tryCommit = "git commit -q --allow-empty -m Try || echo refused";
