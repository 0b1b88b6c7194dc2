// The names that can be completed. No runtime is opened: pressing Tab makes no store, migrates none, runs no extension
// and asks no provider.
import { loadConfig } from "../../agents/config.ts";
import { listAgents } from "../../agents/find.ts";
import { settingsFolders } from "../../agents/settings-folders.ts";
import type { Caller } from "../../core/caller.ts";
import type { Environment } from "../../core/environment.ts";
import { configuredModels } from "../../models/setup/available.ts";
import { defaultModelOf, isSetUp, providerNames } from "../../models/setup/endpoints.ts";
import { Git } from "../../sandbox/git/git.ts";
import { visibleLabels } from "../../sessions/find.ts";
import { stepsOf } from "../../sessions/history/steps.ts";
import { usedModels } from "../../sessions/lifecycle/usable-models.ts";
import { readTasks } from "../../store/board/tasks.ts";
import { readWorkflows } from "../../store/board/workflows.ts";
import { getSession, listSessions, sessionsByPrefix } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { getRepository } from "../../store/files/repositories.ts";
import { peekAtStore } from "../../store/store.ts";
import { viewEntry } from "../../views/entry.ts";
import { describeStep } from "../print/step.ts";
import type { Candidate, Named } from "./expected.ts";

/** A long session has too many entries to choose from, so only its latest are offered. */
const mostEntries = 200;

export async function namesOf(
  what: Named,
  { cwd, env }: Pick<Caller, "cwd" | "env">,
  session = "",
): Promise<Candidate[]> {
  if (what === "branches") {
    const args = ["for-each-ref", "--format=%(refname:strip=2)", "refs/heads", "refs/remotes"];
    return (await Git.in(cwd, env).lines(args)).map((word) => ({ word }));
  }
  const folders = await settingsFolders({ cwd, env });
  const where = { home: folders.home, databaseUrl: env.OFFSHOOT_DATABASE_URL, env };
  const stored = async <Item>(read: (db: Db) => Promise<Item[]>) => (await peekAtStore(where, read)) ?? [];
  switch (what) {
    case "agents":
      return (await listAgents(folders, env)).agents.map(({ spec }) => ({ word: spec.name, about: spec.description }));
    case "models": {
      const { config } = await loadConfig(folders);
      const models = [...configuredModels(env, config), ...(await stored(usedModels)), ...defaultModels(env)];
      return models.map((word) => ({ word }));
    }
    case "entries":
    case "prompts":
      return stored((db) => entryRefs(db, session, what));
    default:
      return stored((db) => storedNames(db, what, folders.repository));
  }
}

const defaultModels = (env: Environment): string[] =>
  providerNames.filter((name) => isSetUp(name, env)).flatMap((name) => defaultModelOf(name) ?? []);

/** The session's labels, and the numbers of its steps. */
async function entryRefs(db: Db, name: string, what: "entries" | "prompts"): Promise<Candidate[]> {
  const whole = await getSession(db, { name });
  const [session, other] = whole ? [whole] : name ? await sessionsByPrefix(db, name) : [];
  if (!session || other) return [];
  const entries = await readEntries(db, session.threadId, { last: mostEntries });
  const steps = stepsOf(entries.map((entry) => viewEntry(entry)));
  return [
    ...[...(await visibleLabels(db, session)).keys()].map((word) => ({ word })),
    ...steps
      .filter(({ position }) => what === "entries" || position === "before")
      .map((step) => ({ word: `${step.entry.seq}`, about: describeStep(step) })),
  ];
}

/** Sessions and tasks are this repository's. In a folder that has never had any, they are those of all. */
async function storedNames(
  db: Db,
  what: "sessions" | "tasks" | "workflows" | "steps",
  path: string,
): Promise<Candidate[]> {
  const repositoryId = (await getRepository(db, { path }))?.id;
  switch (what) {
    case "sessions":
      return (await listSessions(db, { repositoryId })).map(({ name, title }) => ({ word: name, about: title }));
    case "tasks":
      return (await readTasks(db))
        .filter(({ repositories }) => !repositoryId || repositories.some((each) => each.repositoryId === repositoryId))
        .map(({ number, title }) => ({ word: `${number}`, about: title }));
    case "workflows":
      return (await readWorkflows(db)).map(({ name }) => ({ word: name }));
    case "steps":
      return (await readWorkflows(db)).flatMap(({ steps }) => steps.map(({ name }) => ({ word: name })));
  }
}
