import { type DoctorOptions, diagnose } from "../../admin/doctor.ts";
import { installCommand } from "../../agents/acp-presets.ts";
import { listAgents } from "../../agents/find.ts";
import { settingsFolders } from "../../agents/settings-folders.ts";
import { distrust, trust as trustRepository } from "../../agents/trust.ts";
import { listSome, printable } from "../../core/text/text.ts";
import type { Cli } from "../cli.ts";
import { oneLine, printTable } from "../print/layout.ts";

const marks = { ok: ["green", "✓"], warning: ["yellow", "!"], error: ["red", "✗"] } as const;

export async function doctor(cli: Cli, flags: DoctorOptions): Promise<void> {
  const checks = await diagnose(cli.options, flags);
  const ok = checks.every(({ status }) => status !== "error");
  process.exitCode = ok ? 0 : 1;
  cli.result({ ok, checks }, (out) => {
    for (const { name, status, message, hint } of checks) {
      const [style, mark] = marks[status];
      out.line(`${out.paint(style, mark)} ${out.paint("bold", name.padEnd(12))} ${oneLine(message)}`);
      if (hint) out.line(`${" ".repeat(15)}${out.paint("cyan", oneLine(hint))}`);
    }
  });
}

export async function agents(cli: Cli): Promise<void> {
  const found = await listAgents(await settingsFolders(cli.options), cli.options.env);
  for (const { message, hint } of found.problems) cli.notice(`${message} ${hint}`);
  if (found.untrusted.length > 0) cli.notice(`Not used until you run 'offshoot trust': ${listSome(found.untrusted)}.`);
  const listed = found.agents.map(({ spec, source, file }) => ({
    name: spec.name,
    description: spec.description ?? "",
    model: spec.model ?? null,
    source,
    file: file ?? null,
  }));
  cli.result(listed, (out) => {
    const rows = listed.map(({ name, source, description }) => [
      out.paint("bold", oneLine(name)),
      source,
      oneLine(description),
    ]);
    printTable(out, rows, ["NAME", "FROM", "DESCRIPTION"]);
    if (found.missing.length > 0) out.line("\nOutside agents that you can install:");
    const missing = found.missing.map(({ name, acp }) => [out.paint("bold", name), (acp && installCommand(acp)) ?? ""]);
    printTable(out, missing);
  });
}

export async function trust(cli: Cli, flags: { revoke?: boolean }): Promise<void> {
  const { home, repository } = await settingsFolders((await cli.open()).caller);
  if (flags.revoke) {
    await distrust(home, repository);
    return cli.result({ repository, trusted: false }, (out) =>
      out.line(`The settings of ${oneLine(repository)} are no longer used.`),
    );
  }
  const { config, agents, problems, files, runs, passedOver } = await trustRepository(
    home,
    repository,
    cli.options.env,
  );
  for (const { message, hint } of problems) cli.notice(`${message} ${hint}`);
  for (const problem of passedOver) cli.notice(problem);
  const names = agents.map(({ spec }) => spec.name);
  cli.result({ repository, trusted: true, files, config, agents: names, runs }, (out) => {
    if (files.length === 0)
      return out.line(`${oneLine(repository)} has no settings under .offshoot/ yet. Run this again when it has.`);
    out.line(`Trusted ${oneLine(listSome(files))}. After any change to them, run this again.`);
    for (const [key, value] of Object.entries(config))
      out.line(`  ${key}: ${printable(typeof value === "string" ? value : JSON.stringify(value))}`);
    for (const line of runs) out.line(`  ${oneLine(line)}`);
    if (names.length > 0) out.line(`  agents: ${oneLine(names.join(", "))}`);
  });
}
