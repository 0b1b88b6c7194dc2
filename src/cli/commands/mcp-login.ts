import { createInterface, type Interface } from "node:readline";
import { signInToMcp, signOutOfMcp } from "../../sessions/mcp/logins.ts";
import type { Cli } from "../cli.ts";

interface LoginFlags {
  readonly scope?: string;
  readonly clientId?: string;
  readonly port?: number;
}

export async function login(cli: Cli, server: string, flags: LoginFlags): Promise<void> {
  const runtime = await cli.open();
  let lines: Interface | undefined;
  const { host } = await signInToMcp(runtime, server, {
    ...flags,
    onLink(link, paste) {
      cli.err.line(`Open this link, and sign in:\n\n  ${link.href}\n`);
      cli.err.line(
        "If your browser is on another machine, it ends at a page that does not load. Paste that address here.",
      );
      lines = createInterface({ input: process.stdin });
      lines.on(
        "line",
        (line) => line.trim() && !paste(line.trim()) && cli.notice("That is not this sign-in's address."),
      );
    },
  }).finally(() => lines?.close());
  cli.result({ host, signedIn: true }, (out) => out.line(`Signed in to ${host}.`));
}

export async function logout(cli: Cli, server: string): Promise<void> {
  const result = await signOutOfMcp(await cli.open(), server);
  const { host, wasSignedIn, isRevoked } = result;
  cli.result(result, (out) => {
    if (!wasSignedIn) return out.line(`You were not signed in to that server at ${host}.`);
    out.line(`Signed out of ${host}.${isRevoked ? "" : " Its tokens are deleted here, but it has not revoked them."}`);
  });
}
