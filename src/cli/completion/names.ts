// The names that can be completed. No runtime is opened: pressing Tab makes no store, migrates none, and runs no extension.
import { settingsFolders } from "../../agents/settings-folders.ts";
import type { Caller } from "../../core/caller.ts";
import { Git } from "../../sandbox/git/git.ts";
import { readTasks } from "../../store/board/tasks.ts";
import { readWorkflows } from "../../store/board/workflows.ts";
import { listSessions } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { getRepository } from "../../store/files/repositories.ts";
import { peekAtStore } from "../../store/store.ts";
import type { Candidate, Named } from "./expected.ts";

export async function namesOf(what: Named, { cwd, env }: Pick<Caller, "cwd" | "env">): Promise<Candidate[]> {
  if (what === "branches") {
    const args = ["for-each-ref", "--format=%(refname:strip=2)", "refs/heads", "refs/remotes"];
    return (await Git.in(cwd, env).lines(args)).map((word) => ({ word }));
  }
  const { home, repository } = await settingsFolders({ cwd, env });
  const where = { home, databaseUrl: env.OFFSHOOT_DATABASE_URL, env };
  return (await peekAtStore(where, (db) => storedNames(db, what, repository))) ?? [];
}

/** Sessions and tasks are this repository's. In a folder that has never had any, they are those of all. */
async function storedNames(db: Db, what: Exclude<Named, "branches">, path: string): Promise<Candidate[]> {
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
