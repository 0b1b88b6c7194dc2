import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import type { Agent } from "../../agents/agent.ts";
import type { Entry } from "../../core/entries.ts";
import type { Environment } from "../../core/environment.ts";
import { callKey } from "../../core/fold.ts";
import { isInside } from "../../core/paths.ts";
import { commandFiles, logsNamedIn } from "../../exec/commands/files.ts";
import type { SandboxAccess } from "../../sandbox/access.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { agentShell } from "../../sandbox/folders/commands/shell.ts";
import { type OutsideAccess, outsideAccessOf } from "../../sandbox/readable.ts";
import { credentialsFor } from "../../sandbox/secrets/hiding.ts";
import { expandHome, realPathOf } from "../../sandbox/system/disk.ts";
import { readBlob } from "../../store/files/blobs.ts";
import { bash } from "../../tools/bash.ts";
import type { StepContext } from "../context.ts";
import type { Journal } from "../journal.ts";

/** Gives a tool its access to a sandbox whose folder is ready. */
export function accessTo(
  { runtime, journal }: Pick<StepContext, "runtime"> & { journal: Pick<Journal, "session" | "entries"> },
  sandbox: Sandbox,
  willWrite: SandboxAccess["willWrite"],
  /** Whose tool it is. Without one, nothing outside the folder can be read. */
  agent?: Agent,
): SandboxAccess {
  const { folder, outputFolder } = sandbox;
  let outside: Promise<OutsideAccess> | undefined;
  async function recallOutput(id: string): Promise<void> {
    const hash = storedLog(journal.entries, id);
    if (!hash || existsSync(commandFiles(outputFolder, id).log)) return;
    mkdirSync(outputFolder, { recursive: true });
    writeFileSync(commandFiles(outputFolder, id).log, await readBlob(runtime.store.db, hash));
  }
  return {
    id: sandbox.record.id,
    folder,
    outputFolder,
    git: sandbox.main.workTree(folder),
    checkouts: sandbox.checkouts.map((each) => ({ dir: each.record.dir, git: each.workTree(each.folder) })),
    async credentials() {
      const { hidden, shown } = await credentialsFor(sandbox);
      return { hidden: hidden.filter(({ real }) => isInside(folder, real)), shown };
    },
    outside() {
      outside ??= outsideAccessOf(sandbox, agent ? readableFolders(agent, runtime.caller.env) : []);
      return outside;
    },
    willWrite,
    blame: (path, range) => runtime.blame(journal.session, path, range),
    async run(command, options) {
      // A fork, or a folder that was freed, has the logs of earlier commands only in the store.
      for (const id of logsNamedIn(command)) await recallOutput(id);
      const network = journal.session.settings.network ?? true;
      return runtime.commands.run(await agentShell(sandbox, { network }), command, options);
    },
    recallOutput,
  };
}

/** The file tools must not give an agent more than its commands do. One that runs none unasked gets only its skills. */
function readableFolders({ tools, approve, skills }: Agent, env: Environment): string[] | undefined {
  // A program's own tool of that name may well run its commands on another machine.
  if (tools.includes(bash) && !approve.includes("bash")) return undefined;
  return skills.flatMap(({ folder = "" }) => (/^~?\//.test(folder) ? realPathOf(expandHome(folder, env)) : []));
}

function storedLog(entries: readonly Entry[], key: string): string | undefined {
  let replyId = "";
  for (const entry of entries) {
    if (entry.kind === "assistant") replyId = entry.id;
    else if (entry.kind === "tool_result" && callKey(replyId, entry.callIndex) === key) return entry.output;
  }
  return undefined;
}
