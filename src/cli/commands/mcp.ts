import { existsSync, statSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { notFound } from "../../core/errors.ts";
import { clientConfig } from "../../mcp/client-config.ts";
import type { ServerOptions } from "../../mcp/dispatcher.ts";
import { hasPlaceholder, resolveClientPath } from "../../mcp/placeholders.ts";
import type { Cli } from "../cli.ts";

type Flags = ServerOptions & { readonly dir?: string };

export async function serve(cli: Cli, { dir, extension = [], ...flags }: Flags): Promise<void> {
  const { env, cwd, notify } = cli.options;
  const locate = (path: string) => (existsSync(path) ? resolve(cwd, path) : resolveClientPath(path, { env, cwd }));
  const folder = dir === undefined ? undefined : locate(dir);
  if (folder && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw notFound(`There is no folder ${folder}.`, "Give --dir a folder in a git repository.");
  if (process.stdin.isTTY)
    cli.notice("This is a server, for an MCP client to start. See 'offshoot mcp config --help'.");

  const ending = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(signal, () => ending.abort());
  const where = { notify, cwd: folder ?? cwd, env: folder ? { ...env, PWD: folder } : env };
  const options = { ...flags, extension: extension.map(locate) };
  await (await import("../../mcp/server.ts")).serveMcp(where, options, ending.signal);
}

/** Only the file's content goes to stdout, so that it can be piped. */
export function config(cli: Cli, client: string, { allowMerge, base, extension = [], network, dir }: Flags): void {
  const absolute = (path: string) => (hasPlaceholder(path) ? path : resolve(path));
  const args = [
    "mcp",
    ...(allowMerge ? ["--allow-merge"] : []),
    ...(base === undefined ? [] : ["--base", base]),
    ...extension.flatMap((file) => ["--extension", absolute(file)]),
    ...(network === false ? ["--no-network"] : []),
    ...(dir === undefined ? [] : ["--dir", absolute(dir)]),
  ];
  // Under npx or an npm script, the PATH has folders that the client's will lack.
  const folders = (process.env.PATH ?? "").split(delimiter).filter((folder) => !folder.endsWith(".bin"));
  const launch = folders.some((folder) => existsSync(join(folder, "offshoot")))
    ? { command: "offshoot", args }
    : { command: process.execPath, args: [process.argv[1] ?? "", ...args] };
  const result = clientConfig(client, launch, process.env);
  cli.result(result, (out) => {
    cli.err.line(`Add this to ${result.file}:`);
    out.line(result.content);
    for (const note of result.notes) cli.err.line(note);
  });
}
