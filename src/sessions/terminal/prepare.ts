import { existsSync } from "node:fs";
import { join } from "node:path";
import { withoutGitLocations } from "../../core/environment.ts";
import { unsupported } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { HookedAgent } from "../../drivers/hooks/agents.ts";
import { hooksFor } from "../../drivers/hooks/config.ts";
import { recorderVariable } from "../../drivers/hooks/protocol.ts";
import { writeTranscript } from "../../drivers/hooks/transcript.ts";
import { choosesCodexProvider, commandLineOf } from "../../drivers/terminal/arguments.ts";
import { codexProvider } from "../../drivers/terminal/codex-provider.ts";
import { finishRecording } from "../../drivers/terminal/recover.ts";
import { isSpoken } from "../../drivers/terminal/thread.ts";
import { commandEnvironment } from "../../exec/commands/shell-config.ts";
import { markVariable } from "../../exec/processes/signals.ts";
import { findProgram, searchPath } from "../../exec/search-path.ts";
import type { AgentPlace } from "../../formats/native.ts";
import { Journal } from "../../loop/journal.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import { sandboxNotes } from "../../loop/notes/sandbox-notes.ts";
import { holdSession } from "../../runs/leases.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { unconfinedShell } from "../../sandbox/folders/commands/shell.ts";
import { checkAllowsOutsideAgents } from "../../sandbox/folders/commands/strict.ts";
import { waitForLease } from "../../sandbox/system/wait-for-lease.ts";
import { getRecording, putRecording } from "../../store/conversation/recordings.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";
import { isUpToDate, newRecording, settingsWith } from "./start.ts";

/** The path of the agent's program. Call this before a session is made for it. */
export function programOf({ caller }: Runtime, { name, title, npmPackage }: HookedAgent): string {
  const program = findProgram(name, searchPath(caller.env));
  if (program) return program;
  throw unsupported(
    `${title} was not found: there is no program '${name}' on your PATH.`,
    `Install it with: npm install -g ${npmPackage}`,
  );
}

export interface Launch extends AgentPlace {
  readonly program: string;
  readonly args: readonly string[];
  /** Is in the environment of all that the agent starts. */
  readonly mark: string;
  readonly settingsFile: string;
  readonly isHere: boolean;
  /** The user's arguments open a conversation of the agent's own, which only a hook can name. */
  readonly resumesOwn: boolean;
}

/** Makes the folder and the agent's conversation ready, and stores the recording from which the recorder starts. */
export async function prepareLaunch(
  runtime: Runtime,
  session: SessionRecord,
  agent: HookedAgent,
  { args, isFirst }: { args: readonly string[]; isFirst: boolean },
): Promise<Launch> {
  const { store, home } = runtime;
  const program = programOf(runtime, agent);
  await using lease = isFirst
    ? await holdSession(runtime, session)
    : await waitForLease(runtime, sessionResource(session.id), "the rewind");
  await finishRecording(runtime, session.id, lease);
  const journal = await Journal.open(store, session.id, lease);
  const sandbox = await readySandbox(runtime, sandboxIdOf(session));
  checkAllowsOutsideAgents(sandbox.isStrict);
  const notes =
    journal.entries.length > 0
      ? [...(await sandboxNotes(journal.state, sandbox)), ...(await editNotes(journal, sandbox))]
      : [];
  await journal.append(
    notes.map((note) => ({ ...note, runId: null })),
    { session: { settings: settingsWith(journal.session, agent) } },
  );

  const subfolder = join(sandbox.folder, session.settings.subfolder ?? "");
  const cwd = existsSync(subfolder) ? subfolder : sandbox.folder;
  const mark = newId();
  const env = { ...(await environmentIn(sandbox)), PWD: cwd, [markVariable]: mark, [recorderVariable]: session.id };
  const commandLine = commandLineOf(agent);
  const conversation = commandLine.choosesConversation(args)
    ? undefined
    : await conversationFor(journal, sandbox, agent, { cwd, env, program, args });
  const settingsFile = join(sandbox.stateFolder, `${agent.name}-settings-${session.id}.json`);
  const allArgs = commandLine.add(args, { hooks: hooksFor(agent, home), conversation, settingsFile, cwd });

  const recording = newRecording(journal, { agent: agent.name, cwd, conversation, open: { mark } });
  await journal.transaction((tx) => putRecording(tx, session.id, recording));
  const resumesOwn =
    commandLine.choosesConversation(args) && commandLine.withoutConversation(args).length < args.length;
  return { program, args: allArgs, cwd, env, mark, settingsFile, isHere: sandbox.record.here, resumesOwn };
}

/** The agent keeps all of the user's environment, keys too. In a sandbox, paths into their checkout lead into that. */
async function environmentIn(sandbox: Sandbox) {
  const { env } = sandbox.runtime.caller;
  return sandbox.record.here
    ? env
    : { ...withoutGitLocations(env), ...commandEnvironment(await unconfinedShell(sandbox)) };
}

/** The agent's own conversation, if that is still the session's. Otherwise one that is written for it, or a new one. */
async function conversationFor(
  journal: Journal,
  sandbox: Sandbox,
  agent: HookedAgent,
  place: AgentPlace & { program: string; args: readonly string[] },
) {
  const last = await getRecording(sandbox.runtime.store.db, journal.session.id);
  const own = last?.agent === agent.name && last.cwd === place.cwd && isUpToDate(last, journal) && last.conversation;
  // Claude Code refuses to resume a conversation in which nothing was said.
  const wasUsed = own && journal.entries.slice(own.firstSeq - 1).some(isSpoken);
  if (wasUsed && agent.format.pathOf(own.id, place) === own.path) return { ...own, isNew: false };
  const asksProvider = agent.name === "codex" && !choosesCodexProvider(place.args);
  const providerOf = asksProvider ? () => codexProvider(place.program, place) : undefined;
  const written = await writeTranscript(
    agent,
    { ...place, providerOf },
    { session: journal.session, entries: journal.entries, sandbox },
  );
  if (written) return { ...written, firstSeq: 1, isNew: false };
  return agent.takesNewId
    ? { ...agent.format.newConversation(place), firstSeq: journal.state.seq + 1, isNew: true }
    : undefined;
}
