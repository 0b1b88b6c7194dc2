import { useMutation, useQuery } from "@tanstack/react-query";
import type { AllowRule } from "offshoot/client";
import { client } from "../api/client.ts";
import { Button, Dialog } from "../ui/index.ts";
import css from "./session.module.css";

export function RuleText({ rule: { tool, prefix } }: { rule: AllowRule }) {
  return (
    <>
      {prefix === undefined ? "every call of" : "commands that start with"} <code>{prefix ?? tool}</code>
    </>
  );
}

export function AllowedDialog({ sessionId, onClose }: { sessionId: string; onClose: () => void }) {
  const rules = useQuery({
    queryKey: ["allowed", sessionId],
    queryFn: async () => (await client.sessions.allowed(sessionId)).data,
    gcTime: 0,
  });
  const revoke = useMutation({
    mutationFn: (rule: AllowRule) => client.sessions.revoke(sessionId, rule),
    onSettled: () => rules.refetch(),
    meta: { inline: true },
  });
  return (
    <Dialog
      title="Always allowed"
      description="These run unasked in this session and its subagents. A rewind keeps them, and a fork starts with none."
      onClose={onClose}
      error={revoke.error ?? rules.error}
    >
      {rules.data?.length === 0 && <p>Nothing is always allowed.</p>}
      {rules.data?.map((rule) => (
        <p key={`${rule.tool} ${rule.prefix}`} className={css.rule}>
          <span>
            <RuleText rule={rule} />
          </span>
          <Button onClick={() => revoke.isPending || revoke.mutate(rule)}>Revoke</Button>
        </p>
      ))}
    </Dialog>
  );
}
