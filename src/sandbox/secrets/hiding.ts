// Hides the user's credential files from a sandbox's commands.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Confinement } from "../../exec/executor.ts";
import { hashOf } from "../../store/files/blobs.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { userConfigOf } from "../git/user/config.ts";
import { readIfThere } from "../system/disk.ts";
import { type Credentials, explainHidden, findCredentials } from "./credentials.ts";

/** The credentials of `owners`, and those that the user's config allows, are left out. */
export async function credentialsFor(sandbox: Sandbox, owners?: readonly string[]): Promise<Credentials> {
  const { runtime, main, checkouts } = sandbox;
  const configs = await Promise.all(checkouts.map(userConfigOf));
  const signingKeys = configs.flatMap((config) => config.all("user.signingkey"));
  return findCredentials(runtime.caller.env, { allowRead: (await main.fileSettings()).allowRead, owners, signingKeys });
}

export function hidingCredentials(sandbox: Sandbox, confinement: Confinement, credentials: Credentials): Confinement {
  const { hidden, shown } = credentials;
  return {
    ...confinement,
    hidden: [...confinement.hidden, ...hidden.flatMap(({ real, redacted }) => (redacted === undefined ? real : []))],
    readOnly: [...confinement.readOnly, ...shown],
    replaced: hidden.flatMap(({ real, redacted }) =>
      redacted === undefined ? [] : { path: real, source: fileHolding(sandbox, redacted) },
    ),
    explain: (command, output, hasFailed) => explainHidden(hidden, command, output, hasFailed),
  };
}

/** The file is named by its content, so that it never changes under a command that is running. */
function fileHolding({ stateFolder }: Sandbox, text: string): string {
  const path = join(stateFolder, `redacted-${hashOf(Buffer.from(text))}`);
  mkdirSync(stateFolder, { recursive: true });
  if (readIfThere(path) !== text) writeFileSync(path, text, { mode: 0o600 });
  return path;
}
