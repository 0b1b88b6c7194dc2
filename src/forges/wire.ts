// The parts of their answers that GitHub and Gitea have in common.
import { z } from "zod";
import type { Comment, PullRequest } from "./forge.ts";

export const optionalText = z
  .string()
  .nullish()
  .transform((text) => text ?? "");

export const time = z.string().transform(Date.parse).pipe(z.number());

const account = z.object({ login: z.string() });

/** Both forges show a deleted account as `ghost`. */
export const author = account.nullish().transform((user) => user?.login ?? "ghost");

export const repositoryShape = z.object({
  name: z.string(),
  owner: account,
  default_branch: z.string(),
  archived: z.boolean().optional(),
  has_pull_requests: z.boolean().optional(),
});
export type Repository = z.output<typeof repositoryShape>;

export const pullShape = z.object({
  id: z.number(),
  number: z.number(),
  html_url: z.string(),
  state: z.enum(["open", "closed"]),
  title: z.string(),
  body: optionalText,
  draft: z.boolean().optional(),
  merged_at: z.string().nullish(),
  merge_commit_sha: z.string().nullish(),
  base: z.object({ ref: z.string() }),
  head: z.object({
    label: optionalText,
    ref: z.string(),
    sha: z.string(),
    repo: z.object({ name: z.string(), owner: account, clone_url: z.string() }).nullish(),
  }),
});
export type Pull = z.output<typeof pullShape>;

export function pullRequestOf({ head, ...pull }: Pull): PullRequest {
  const { repo } = head;
  return {
    number: pull.number,
    url: pull.html_url,
    state: pull.merged_at ? "merged" : pull.state,
    title: pull.title,
    body: pull.body,
    isDraft: pull.draft ?? false,
    base: pull.base.ref,
    head: {
      branch: head.ref,
      commit: head.sha,
      repository: repo ? { owner: repo.owner.login, name: repo.name, cloneUrl: repo.clone_url } : null,
    },
    // Before a merge, GitHub gives the commit of a trial merge here.
    mergeCommit: (pull.merged_at && pull.merge_commit_sha) || null,
  };
}

export const postShape = z.object({ id: z.number(), user: author, body: optionalText, html_url: z.string() });
export const commentShape = postShape.extend({ created_at: time });

/** Each kind of comment is numbered by itself, so an id starts with its kind. */
export function commentOf(
  kind: "comment" | "line" | "review",
  { id, user, body, html_url }: z.output<typeof postShape>,
  createdAt: number,
): Comment {
  return { id: `${kind}:${id}`, author: user, body, url: html_url, createdAt };
}

export const statusShape = z.object({
  id: z.number(),
  context: z.string(),
  description: optionalText,
  target_url: optionalText,
});

export const permissionShape = z
  .object({ permission: z.string() })
  .transform(({ permission }) => ["write", "admin", "owner"].includes(permission));
