// Repositories and workflows.

import type { z } from "zod";
import { badInput } from "../../core/errors.ts";
import { readWorkflows } from "../../store/board/workflows.ts";
import { addRepository, forgetRepository, gitRepositories, viewRepository } from "../../tasks/files/repositories.ts";
import { findWorkflow } from "../../tasks/find.ts";
import { parseWorkflow, type WorkflowDefinition } from "../../tasks/workflows/definition.ts";
import { createWorkflow, editWorkflow, removeWorkflow } from "../../tasks/workflows/workflows.ts";
import { once } from "../routing/once.ts";
import { paginate } from "../routing/paging.ts";
import { route } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import { pageOf, pageQuery } from "../routing/wire.ts";
import { presentWorkflow } from "./present.ts";
import * as wire from "./wire.ts";

function definitionIn({ yaml, ...fields }: z.output<typeof wire.WorkflowFields>): Partial<WorkflowDefinition> {
  if (yaml === undefined) return fields;
  if (!fields.name && !fields.steps) return parseWorkflow(Buffer.from(yaml), "The workflow");
  throw badInput("yaml holds the name and the steps already.", "Send one form or the other.");
}

export const setupRoutes = [
  route({
    on: "GET /v1/repositories",
    summary: "List the repositories that have been added, or have had a session",
    query: pageQuery(100, "asc"),
    reply: pageOf(wire.Repository),
    async handle({ runtime, query }) {
      const page = paginate(await gitRepositories(runtime), query);
      const data: wire.Repository[] = [];
      for (const repository of page.data) data.push(snake(await viewRepository(runtime, repository)));
      return { ...page, data };
    },
  }),
  route({
    on: "POST /v1/repositories",
    summary: "Add a repository; the same path again gives the same record",
    body: wire.AddRepository,
    status: 201,
    reply: wire.Repository,
    handle: async ({ runtime, body }) => snake(await viewRepository(runtime, await addRepository(runtime, body.path))),
  }),
  route({
    on: "DELETE /v1/repositories/{id}",
    summary: "Forget a repository that has no tasks and no sessions; its files are not touched",
    reply: wire.Deleted,
    async handle({ runtime, params }) {
      await forgetRepository(runtime, params.id);
      return { id: params.id, deleted: true as const };
    },
  }),

  route({
    on: "GET /v1/workflows",
    summary: "List workflows, the default one first",
    query: pageQuery(100, "asc"),
    reply: pageOf(wire.Workflow),
    handle: async ({ runtime, query }) => paginate((await readWorkflows(runtime.store.db)).map(presentWorkflow), query),
  }),
  route({
    on: "POST /v1/workflows",
    summary: "Make a workflow",
    body: wire.WorkflowFields,
    status: 201,
    reply: wire.Workflow,
    async handle(call) {
      const { runtime, body } = call;
      const { name, steps } = definitionIn(body);
      if (!name || !steps) throw badInput("A workflow needs a name and steps.", "Send both, or send yaml.");
      const id = await once<string>(
        call,
        async (remember) => (await createWorkflow(runtime, { name, steps }, remember)).id,
      );
      return presentWorkflow(await findWorkflow(runtime.store.db, id));
    },
  }),
  route({
    on: "GET /v1/workflows/{id}",
    summary: "Get a workflow",
    reply: wire.Workflow,
    handle: async ({ runtime, params }) => presentWorkflow(await findWorkflow(runtime.store.db, params.id)),
  }),
  route({
    on: "PATCH /v1/workflows/{id}",
    summary: "Rename a workflow, or replace its steps",
    body: wire.UpdateWorkflow,
    reply: wire.Workflow,
    handle: async ({ runtime, params, body: { replaces, ...fields } }) =>
      presentWorkflow(await editWorkflow(runtime, params.id, definitionIn(fields), replaces)),
  }),
  route({
    on: "DELETE /v1/workflows/{id}",
    summary: "Delete a workflow that has no tasks",
    reply: wire.Deleted,
    handle: async ({ runtime, params }) => ({
      id: (await removeWorkflow(runtime, params.id)).id,
      deleted: true as const,
    }),
  }),
];
