import { useMutation, useQuery } from "@tanstack/react-query";
import type { Page, UpdateTask } from "offshoot/client";
import { toast } from "../ui/toast.tsx";
import { client } from "./client.ts";

export async function everyPage<Each>(list: (query: { limit: number; after?: string }) => Promise<Page<Each>>) {
  let page = await list({ limit: 1000 });
  const all = [...page.data];
  while (page.has_more && page.last_id) {
    page = await list({ limit: 1000, after: page.last_id });
    all.push(...page.data);
  }
  return all;
}

const meta = { live: true };

export const useTasks = ({ include_archived = false } = {}) =>
  useQuery({
    queryKey: ["tasks", { include_archived }],
    queryFn: () => everyPage((query) => client.tasks.list({ ...query, include_archived })),
    meta,
  });

export const useTask = (id: string) => useQuery({ queryKey: ["task", id], queryFn: () => client.tasks.get(id), meta });

export const useTaskSessions = (id: string) =>
  useQuery({
    queryKey: ["task", id, "sessions"],
    queryFn: () => everyPage((query) => client.tasks.sessions(id, query)),
    meta,
  });

export const useWorkflows = () =>
  useQuery({ queryKey: ["workflows"], queryFn: () => everyPage(client.workflows.list), meta });

/** This query is not live, since the server asks git for each repository's branches. */
export const useRepositories = () =>
  useQuery({ queryKey: ["repositories"], queryFn: () => everyPage(client.repositories.list) });

/** Shows what the server has to say of a change, such as why a move started no agent. */
export function toastWarnings({ warnings }: { warnings?: string[] }): void {
  if (warnings) toast(warnings.join("\n"));
}

export const useUpdateTask = (id: string) =>
  useMutation({ mutationFn: (fields: UpdateTask) => client.tasks.update(id, fields), onSuccess: toastWarnings });
