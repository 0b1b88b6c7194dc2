// Says of each step whose it is and what it was asked, in words that are safe to show.
import { originOf } from "../../core/entries.ts";
import type { Secrets } from "../../core/secrets/masking.ts";
import { printable } from "../../core/text/text.ts";
import { secretsUpToAll } from "../../sandbox/local/secret-files.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { keptEntries } from "../../store/conversation/changing-entries.ts";
import { readSteps, type StoredStep } from "../../store/conversation/steps.ts";

export interface Step {
  readonly sessionId: string;
  readonly sessionName: string;
  readonly entryId: string;
  readonly seq: number;
  /** Null for an MCP client's call, whose prompt and model we never see. */
  readonly prompt: string | null;
  readonly model: string | null;
  /** Whether a rewind has since taken the step out of its session's conversation. */
  readonly isRewound: boolean;
}

/** By entry id. Steps that no session has any more are left out. `secrets` are those of the folder that is being blamed. */
export async function describeSteps(
  runtime: SandboxRuntime,
  entryIds: readonly string[],
  secrets: Secrets,
): Promise<Map<string, Step>> {
  const { db } = runtime.store;
  const [found, kept] = await Promise.all([readSteps(db, entryIds), keptEntries(db, entryIds)]);
  const checkpoints = new Set(found.flatMap(({ latestCheckpointId }) => latestCheckpointId ?? []));
  const all = (await secretsUpToAll(runtime, [...checkpoints])).with(secrets.all);
  const describe = ({ entryId, seq, sessionId, sessionName, isInherited, prompt, reply }: StoredStep): Step => {
    const isClients = reply !== undefined && originOf(reply) === "client";
    return {
      sessionId,
      sessionName,
      entryId,
      seq,
      // Masking comes last, since dropping a control character can join the halves of a secret.
      prompt: prompt && !isClients ? all.mask(printable(all.mask(prompt.text))) : null,
      model: reply && !isClients ? printable(reply.model) : null,
      isRewound: !isInherited && !kept.has(entryId),
    };
  };
  return new Map(found.map((step) => [step.entryId, describe(step)]));
}
