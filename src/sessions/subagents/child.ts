// A subagent is a session of its own, found again by the call that made it. So a crash resumes it, and never starts a second.
import assert from "node:assert";
import type { Subagent } from "../../agents/agent.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { refused, toFailure } from "../../core/errors.ts";
import type { ThreadState } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import type { InboxRow } from "../../core/inbox.ts";
import { isGivenModel } from "../../core/model-references.ts";
import type { Settings } from "../../core/settings.ts";
import { closePendingRun } from "../../loop/advance.ts";
import { codeAgentOf, sharedModel } from "../../loop/config/registry.ts";
import type { Journal } from "../../loop/journal.ts";
import { canonicalModelId } from "../../models/setup/resolve.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { acceptedEarlier } from "../../runs/input/accept.ts";
import { checkRunnable, chooseAgent, repositoryPathOf } from "../../runs/settings.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { planFork } from "../../sandbox/create.ts";
import { shutDown } from "../../sandbox/shutdown.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { childrenOf, getSession, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import type { WithStore } from "../../store/store.ts";
import { createSession } from "../lifecycle/create.ts";
import type { FilesPlan } from "../lifecycle/plan-files.ts";
import type { Runtime } from "../runtime.ts";

const maxSubagentDepth = 3;

/** The child that the call `callKey` has made, or else a new one, with the row of its prompt. */
export async function childFor(
  runtime: EngineRuntime,
  parent: Journal,
  callKey: string,
  subagent: Subagent,
  text: string,
): Promise<{ session: SessionRecord; row: InboxRow }> {
  const { db } = runtime.store;
  const existing = (await childrenOf(db, parent.session.id)).find((child) => child.parent?.callKey === callKey);
  const earlier = existing && (await acceptedEarlier(db, existing.id, callKey));
  if (existing && earlier) {
    // The object that it had from its parent may have gone with a restart, and the parent have been given another.
    if (isGivenModel(existing.settings.model)) {
      const model = await sharedModel(runtime, parent.session.settings);
      await updateSession(db, existing.id, { settings: { ...existing.settings, model } });
    }
    return { session: existing, row: earlier };
  }
  if (existing)
    throw refused(`The subagent's session ${existing.name} was stopped before it started.`, "Call it again.");

  await checkDepth(runtime, parent.session);
  const agent = await chooseAgent(runtime, await repositoryPathOf(runtime, parent.session), subagent.agent);
  const model = agent.model
    ? canonicalModelId(agent.model, runtime.caller.cwd)
    : await sharedModel(runtime, parent.session.settings);
  const hasOwnWindow = agent.model ?? (codeAgentOf(runtime, agent) ?? agent).contextWindow;
  const contextWindow = hasOwnWindow ? undefined : parent.session.settings.contextWindow;
  const { thinking, network, subfolder, metadata, extensions } = parent.session.settings;
  const mode = parent.session.sandboxId ? (subagent.sandbox ?? "inherit") : "none";
  const shutdown = mode === "fork" ? (subagent.sandboxShutdown ?? "destroy") : undefined;
  const settings: Settings = {
    agent,
    model,
    thinking,
    contextWindow,
    network,
    subfolder,
    metadata,
    extensions,
    shutdown,
  };
  const maxCostUsd = shareOfBudget(parent.state);
  await checkRunnable(runtime, settings, { maxCostUsd, session: parent.session });

  // The reply that calls the subagent is left out, since its calls have no results yet.
  const after =
    subagent.thread === "fork"
      ? parent.entries[parent.entries.findLastIndex(({ kind }) => kind === "assistant") - 1]
      : undefined;
  const prompt = { text, maxCostUsd, idempotencyKey: callKey, carried: parent.state.run?.carried };
  const options = { name: nameAfter(agent.name), prompt };
  const { session, row } = await createSession(runtime, options, {
    files: await filesFor(runtime, parent.session, mode),
    settings,
    after,
    forkedFrom: after ? { sessionId: parent.session.id, seq: after.seq } : null,
    parent: { sessionId: parent.session.id, callKey },
  });
  crashPoint("subagent_stored");
  assert(row, "A session that is created with a prompt has its row.");
  return { session, row };
}

/** A fork is of the parent's last checkpoint, since the parent is in the middle of a call. */
async function filesFor(
  runtime: SandboxRuntime,
  { sandboxId }: SessionRecord,
  mode: Subagent["sandbox"],
): Promise<Partial<FilesPlan>> {
  if (mode === "none" || !sandboxId) return {};
  const source = await openSandbox(runtime, sandboxId);
  if (mode === "inherit") return { shares: source.record };
  return {
    branchIn: source.main.record.repository.gitDir,
    sandbox: async (target) => planFork(source, source.record.checkpointId, target),
  };
}

function nameAfter(agent: string): string {
  const words = [...agent.replace(/[^\p{L}\p{N}]+/gu, "-")].slice(0, 20).join("");
  return `${words.replace(/^-|-$/g, "") || "subagent"}-${newId().slice(0, 8)}`;
}

/** Subagents that run side by side cannot see what the others spend, so each gets an equal part of what is left. */
function shareOfBudget({ run, openCalls }: ThreadState): number | undefined {
  if (run?.limits.maxCostUsd === undefined) return undefined;
  const left = run.limits.maxCostUsd - (run.usage.costUsd ?? 0);
  if (left > 0) return left / openCalls.filter(({ call }) => call.name === "subagent").length;
  throw refused("The run's budget is spent.", "No subagent was started.");
}

async function checkDepth({ store }: WithStore, session: SessionRecord): Promise<void> {
  let depth = 0;
  for (let above = session.parent; above; depth++)
    above = (await getSession(store.db, { id: above.sessionId }))?.parent ?? null;
  if (depth < maxSubagentDepth) return;
  throw refused(`Subagents can be nested only ${maxSubagentDepth} deep.`, "Do this part of the work yourself.");
}

/** No child outlives its parent's run. A child that cannot be closed does not keep the others from being closed. */
export async function closeChildren(runtime: Runtime, parent: SessionRecord): Promise<void> {
  for (const child of await childrenOf(runtime.store.db, parent.id)) {
    await closeChild(runtime, child).catch((error: unknown) => runtime.caller.notify(toFailure(error).message));
  }
}

async function closeChild(runtime: Runtime, child: SessionRecord): Promise<void> {
  await runtime.runs.stop(child);
  const isPaused = child.settings.shutdown === "pause-until-parent-close";
  if (!isPaused && !child.closing) return;
  await using lease = await runtime.store.leases.tryAcquire(sessionResource(child.id));
  if (!lease) return;
  if (isPaused) await shutDown(runtime, child, "destroy");
  // A crash may have come between the end of the child's run and its closing step.
  if (child.closing) await closePendingRun(runtime, child.id, lease);
}
