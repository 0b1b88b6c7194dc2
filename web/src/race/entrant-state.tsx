import { Check, CircleAlert, CirclePause, Hand, PencilLine, TimerOff, X } from "lucide-react";
import type { Entrant } from "offshoot/client";
import { Badge, Spinner } from "../ui/index.ts";

const states = {
  running: ["Running", "accent", Spinner],
  checking: ["Checking", "accent", Spinner],
  interrupted: ["Interrupted", "warning", CirclePause],
  passed: ["Passed", "success", Check],
  changed: ["Changed since its check", "warning", PencilLine],
  checkFailed: ["Check failed", "danger", X],
  failed: ["Run failed", "danger", CircleAlert],
  timedOut: ["Timed out", "warning", TimerOff],
  asked: ["Asked a question", "warning", Hand],
  stopped: ["Stopped", "neutral", CirclePause],
  max_turns: ["Out of turns", "warning", CirclePause],
  max_cost: ["Out of budget", "warning", CirclePause],
} as const;

function stateOf({ status, passed, timed_out, question, check, changed_since_check }: Entrant): keyof typeof states {
  if (changed_since_check && check) return "changed";
  if (timed_out) return "timedOut";
  if (question) return "asked";
  if (status !== "completed") return status;
  return passed ? "passed" : typeof check?.exit_code === "number" ? "checkFailed" : "stopped";
}

export function EntrantState({ entrant }: { entrant: Entrant }) {
  const [label, tone, icon] = states[stateOf(entrant)];
  return (
    <Badge tone={tone} icon={icon}>
      {label}
    </Badge>
  );
}

export function formatDuration(ms: number): string {
  const [minutes, seconds] = [Math.floor(ms / 60_000), Math.floor(ms / 1000) % 60];
  return [minutes && `${minutes}m`, (seconds || !minutes) && `${seconds}s`].filter(Boolean).join(" ");
}
