import type { AllowRule } from "../../core/allow/rules.ts";
import { notFound } from "../../core/errors.ts";
import { clip, printable } from "../../core/text/text.ts";
import { listAllowRules, revokeAllowRule } from "../../sessions/lifecycle/allow-rules.ts";
import type { Cli } from "../cli.ts";

/** A rule as it is listed, and as `--revoke` takes it. */
const nameOf = ({ tool, prefix }: AllowRule): string => (prefix === undefined ? tool : `${tool}: ${prefix}`);

export async function allowed(cli: Cli, name: string, flags: { revoke?: string; revokeAll?: boolean }): Promise<void> {
  const [runtime, session] = await cli.find(name);
  let rules = await listAllowRules(runtime, session);
  if (flags.revokeAll) rules = await revokeAllowRule(runtime, session, "all");
  else if (flags.revoke !== undefined) {
    const named = rules.filter((rule) => nameOf(rule) === flags.revoke || rule.prefix === flags.revoke);
    if (named.length === 0) {
      const hint = `See its rules with 'offshoot allowed ${session.name}'.`;
      throw notFound(`${session.name} has no rule '${clip(flags.revoke, 80)}'.`, hint);
    }
    for (const rule of named) rules = await revokeAllowRule(runtime, session, rule);
  }
  cli.result(rules, (out) => {
    if (rules.length === 0) out.line(`${session.name} has no "always allow" rules.`);
    for (const rule of rules) out.line(printable(nameOf(rule)));
  });
}
