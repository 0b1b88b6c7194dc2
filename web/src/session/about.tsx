import { useMutation } from "@tanstack/react-query";
import { Bot, FoldVertical, GitCommitHorizontal, GitFork, Network, Undo2 } from "lucide-react";
import type { Session } from "offshoot/client";
import { useLocation } from "wouter";
import { client } from "../api/client.ts";
import { Button, formatCost, IconButton, Menu, modelName, plural } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import css from "./session.module.css";

/** What the session runs on and has cost, and what can be done to it as a whole. */
export function About({ session }: { session: Session }) {
  const { open } = useActions();
  const [, navigate] = useLocation();
  const { usage, agent_name, llm_model, in_terminal } = session;
  const compact = useMutation({ mutationFn: () => client.sessions.compact(session.id) });
  const tokens = usage.input_tokens + usage.output_tokens;
  const names = new Set([agent_name, modelName(llm_model)].filter((name) => name !== "default"));
  return (
    <>
      {session.task_id && session.has_files && (
        <IconButton icon={GitCommitHorizontal} label="Timeline" onClick={() => navigate(`/s/${session.id}/timeline`)} />
      )}
      <IconButton icon={Network} label="Forks and rewinds" onClick={() => open({ kind: "forks" })} />
      <Menu
        label="More for this session"
        items={[
          { label: "Fork", icon: GitFork, onSelect: () => open({ kind: "fork" }) },
          session.can_undo_rewind && {
            label: "Undo the last rewind",
            icon: Undo2,
            onSelect: () => open({ kind: "rewind", entry: "undo" }),
          },
          {
            label: in_terminal ? "Compact it in the agent's terminal" : "Compact the conversation",
            icon: FoldVertical,
            disabled: session.status === "running" || in_terminal,
            onSelect: compact.mutate,
          },
        ]}
      />
      <Button
        variant="ghost"
        size="sm"
        icon={Bot}
        title={`${llm_model}. ${in_terminal ? "Change it in the agent's terminal" : "Change agent or model"}`}
        disabled={in_terminal}
        className={css.model}
        onClick={() => open({ kind: "agent" })}
      >
        <span className="truncate">{[...names].join(" · ")}</span>
      </Button>
      {tokens > 0 && (
        <span
          className={css.cost}
          title={`${plural(usage.input_tokens, "token")} in, ${usage.cache_read_tokens.toLocaleString("en")} of them cached; ${usage.output_tokens.toLocaleString("en")} out`}
        >
          {usage.cost_usd === null ? plural(tokens, "token") : formatCost(usage.cost_usd)}
        </span>
      )}
    </>
  );
}
