import type { Usage as ReportedUsage } from "@agentclientprotocol/sdk/unstable";
import type { Usage } from "../../core/usage.ts";

/** What an agent has said that its whole session cost, before a turn and by its end. */
export interface CostTotals {
  readonly beforeUsd: number;
  readonly afterUsd: number | undefined;
}

const count = (tokens: unknown) => (typeof tokens === "number" && tokens > 0 ? Math.round(tokens) : 0);

/** One turn's. Agents count tokens for the turn, with the cached ones apart, but cost for the session. */
export function usageOfTurn(tokens: ReportedUsage | null | undefined, { beforeUsd, afterUsd }: CostTotals): Usage {
  const [cacheReadTokens, cacheWriteTokens] = [count(tokens?.cachedReadTokens), count(tokens?.cachedWriteTokens)];
  return {
    inputTokens: count(tokens?.inputTokens) + cacheReadTokens + cacheWriteTokens,
    outputTokens: count(tokens?.outputTokens),
    ...{ cacheReadTokens, cacheWriteTokens },
    // A total that has gone down was counted from nothing again.
    costUsd: afterUsd === undefined ? null : afterUsd - (afterUsd < beforeUsd ? 0 : beforeUsd),
  };
}
