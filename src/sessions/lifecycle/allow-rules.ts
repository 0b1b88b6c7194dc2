import { type AllowRule, describeRule } from "../../core/allow/rules.ts";
import { notFound } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { allowRulesOf, deleteAllowRule } from "../../store/conversation/allow-rules.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { WithStore } from "../../store/store.ts";

export const listAllowRules = ({ store }: WithStore, session: SessionRecord): Promise<AllowRule[]> =>
  allowRulesOf(store.db, session);

/** Takes back one rule, or all. Returns those that are left. */
export function revokeAllowRule({ store }: WithStore, session: SessionRecord, which: AllowRule | "all") {
  return store.transaction(async (tx): Promise<AllowRule[]> => {
    const rules = await allowRulesOf(tx, session);
    const revoked = rules.filter(
      ({ tool, prefix }) => which === "all" || (tool === which.tool && prefix === which.prefix),
    );
    if (which !== "all" && revoked.length === 0) {
      const hint = `It allows ${rules.map(describeRule).join("; ") || "nothing unasked"}.`;
      throw notFound(`${session.name} has no rule for ${clip(describeRule(which), 200)}.`, hint);
    }
    for (const rule of revoked) await deleteAllowRule(tx, session, rule);
    return rules.filter((rule) => !revoked.includes(rule));
  });
}
