// The end of the demo on a terminal: the board, with a few tasks on the demo's repository.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { stringify } from "yaml";
import { type Client, type CreateTask, createClient } from "../../client.ts";
import { startServer } from "../../http/server/server.ts";
import type { Cli } from "../cli.ts";
import { confirm } from "../confirm.ts";
import { plan, taskScript, tasks } from "./tasks.ts";

export async function offerBoard(cli: Cli, repository: string): Promise<void> {
  const { out } = cli;
  out.line();
  const question = out.paint(["blue", "bold"], "# See these sessions, and a few tasks, on the board? [Y/n] ");
  if (!(await confirm(out, question, true))) return;

  const server = await startServer({ ...cli.options, port: 0, log: () => {} });
  try {
    const workflowId = await addTasks(createClient(server), repository, 70);
    out.line(`\nOpen this link, and drag “${tasks.toStart.title}” to In Progress. Ctrl-C stops the server.\n`);
    out.line(`  ${out.paint("cyan", `${server.link}&workflow=${workflowId}`)}\n`);
    await once(process, "SIGINT");
  } finally {
    await server.drain();
  }
  out.line("\nThe tasks are kept in a workflow of their own. 'offshoot serve' shows them again.");
  await cli.flushTraces();
  // As in `serve`: closing the store would stop runs that the next server can resume.
  process.exit(0);
}

/** Adds the tasks in a workflow of their own, which keeps them off the user's board. Returns the workflow's id. */
export async function addTasks(client: Client, repository: string, pace: number): Promise<string> {
  const folder = dirname(repository);
  const script = join(folder, "task-replies.yaml");
  writeFileSync(script, stringify(taskScript(pace), { aliasDuplicateObjects: false }));

  const { id: repository_id } = await client.repositories.add(repository);
  const taken = (await client.workflows.list({ limit: 1000 })).data.map(({ name }) => name.toLowerCase());
  let name = "Demo";
  for (let number = 2; taken.includes(name.toLowerCase()); number++) name = `Demo ${number}`;
  const workflow = await client.workflows.create({
    name,
    steps: [
      { name: "Backlog", on_message: "In Progress" },
      { name: "In Progress", on_enter: {}, on_complete: "Review" },
      { name: "Review", on_message: "In Progress" },
      { name: "Done", done: true },
    ],
  });

  const common = { workflow_id: workflow.id, repositories: [{ repository_id }], model: `script/${script}` };
  const add = ({ title, description }: { title: string; description: string }, more: Partial<CreateTask> = {}) =>
    client.tasks.create({ ...common, title, description, ...more });
  const { id: reviewed } = await add(tasks.inReview, { start_agent: true });
  await client.tasks.setPlan(reviewed, plan);
  await add(tasks.waiting, { start_agent: true });
  const { id: blocker } = await add(tasks.toStart);
  await add(tasks.blocked, { blocked_by: [blocker] });
  return workflow.id;
}
