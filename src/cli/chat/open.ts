// Opens the store and the chat's first session. This loads most of Offshoot, so it waits until the editor is shown.
import type { HostOptions, Offshoot, Ui } from "../../index.ts";
import { type CreatedSessions, findByPrefix, findLatest } from "./sessions.ts";

export { openOffshoot } from "../../library/offshoot.ts";
export { CreatedSessions } from "./sessions.ts";

type Passed = "session" | "name" | "base" | "pr" | "withChanges" | "here" | "thinking" | "contextWindow" | "network";

export interface ChatFlags extends Pick<HostOptions, Passed> {
  readonly continue?: boolean;
  readonly model?: string;
  readonly agent?: string;
  readonly extension?: readonly string[] | false;
}

export async function openHost(
  offshoot: Offshoot,
  { ui, created }: { ui: Ui; created: CreatedSessions },
  repo: string,
  flags: ChatFlags,
) {
  const { name, base, pr, withChanges, here, model, agent, thinking, contextWindow, network } = flags;
  const choices = { model, agent, thinking, contextWindow, network };
  const named = flags.session === undefined ? undefined : await findByPrefix(offshoot, flags.session);
  const session = flags.continue ? await findLatest(offshoot, repo) : named;
  const options = { repo, session, ui, name, base, pr, withChanges, here, ...choices };
  const extensionFiles = flags.extension || undefined;
  const host = await offshoot.createHost({ ...options, extensions: [created.extension], extensionFiles });
  const hasChoices = Object.values(choices).some((choice) => choice !== undefined);
  if (session === undefined) created.add(host.session.id);
  // Even with nothing to change, `configure` checks that the session's model has a key.
  else if (hasChoices || (await host.session.info()).status !== "running") await host.session.configure(choices);
  return host;
}
