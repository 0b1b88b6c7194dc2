// The commands that go to another session, or load this one again.
import { formatAge } from "../../print/layout.ts";
import { findByPrefix, promptedSessions } from "../sessions.ts";
import { type CommandContext, say, vetoed } from "./context.ts";

export async function startNew(context: CommandContext): Promise<void> {
  const { host, chosen } = context;
  if ((await host.newSession()).cancelled) return vetoed(context);
  if (Object.keys(chosen).length === 0) return;
  const { model, agent } = await host.session.configure(chosen);
  const kept = [
    chosen.agent && `the agent ${agent}`,
    chosen.model && model,
    chosen.thinking && `${chosen.thinking} thinking`,
  ];
  say(context, `It keeps what you chose: ${kept.filter(Boolean).join(", ")}.`);
}

export async function resume(context: CommandContext, name: string): Promise<void> {
  const id = name ? await findByPrefix(context.offshoot, name) : await pickSession(context);
  if (id && (await context.host.switchSession(id)).cancelled) vetoed(context);
}

async function pickSession(context: CommandContext): Promise<string | undefined> {
  const { offshoot, host, repo } = context;
  const choices = (await promptedSessions(offshoot, repo))
    .filter(({ id }) => id !== host.session.id)
    .map(({ id, name, title, status, updatedAt }) => ({
      value: id,
      label: name,
      detail: [status !== "idle" && status, formatAge(updatedAt), title].filter(Boolean).join(" · "),
    }));
  if (choices.length === 0) return void say(context, "There is no other session here.");
  const search = async (text: string) => {
    const hits = await offshoot.search(text, { repo, limit: 200 });
    return new Map(hits.map(({ sessionId, snippet }) => [sessionId, fromMatch(snippet, text)]));
  };
  return context.dialogs.ask({ title: "Resume which session?", choices, search, placeholder: "type to search" });
}

/** The snippet from its first match on, because a narrow screen shows only its start. */
function fromMatch(snippet: string, words: string): string {
  const at = snippet.toLowerCase().indexOf(words.trim().toLowerCase().split(" ")[0] ?? "");
  return at > 0 ? `…${snippet.slice(at)}` : snippet;
}

export async function reload(context: CommandContext): Promise<void> {
  await context.host.reload();
  say(context, "The extensions were loaded again.");
}
