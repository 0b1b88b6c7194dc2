import { z } from "zod";
import type { Api } from "../api/api.ts";
import { unlessRefused } from "../api/refusal.ts";

const usersShape = z.array(z.object({ id: z.number(), login: z.string().toLowerCase() }));

const teamsShape = z.array(
  z.object({ id: z.number(), permission: z.string(), units_map: z.record(z.string(), z.string()).nullish() }),
);

const canPush = ({ permission, units_map }: z.output<typeof teamsShape>[number]): boolean =>
  ["admin", "owner"].includes(permission) || ["write", "admin", "owner"].includes(units_map?.["repo.code"] ?? "");

/**
 * The logins, in lower case, of those who are sure to have write access, from what any user may ask. A repository's
 * assignees are its writers and the members of its teams, even of teams that can only read. So an assignee is a writer
 * if they are in a team that can push, or in no other team.
 */
export async function knownWriters(api: Api, owner: string): Promise<ReadonlySet<string>> {
  const loginsOf = async (request: Promise<z.output<typeof usersShape>>) =>
    (await unlessRefused(request, 403, 404))?.map(({ login }) => login);

  const assignees = (await loginsOf(api.request("GET /repos/{owner}/{repo}/assignees", {}, usersShape))) ?? [];
  // A person's repository has no teams, which Gitea says with a 405.
  const request = unlessRefused(api.list("GET /repos/{owner}/{repo}/teams", {}, teamsShape), 405);
  const teams = await unlessRefused(
    request.then((found) => found ?? []),
    403,
    404,
  );
  if (!teams) return new Set();
  if (teams.every(canPush)) return new Set(assignees);

  // Only an organisation's owners and a team's own members may list that team.
  const lists = [];
  for (const team of teams) {
    const members = await loginsOf(api.list("GET /teams/{id}/members", { id: team.id }, usersShape));
    lists.push({ canPush: canPush(team), members });
  }
  // A hidden team may have anyone in the organisation. Who that is, Gitea tells in full only to a member.
  const isMember = lists.some(({ members }) => members);
  const everyone = isMember && (await loginsOf(api.list("GET /orgs/{org}/members", { org: owner }, usersShape)));
  const writers = lists.flatMap(({ canPush, members }) => (canPush && members) || []);
  const readers = new Set(lists.flatMap(({ canPush, members }) => (canPush ? [] : members || everyone || assignees)));
  return new Set([...writers, ...assignees.filter((login) => !readers.has(login))]);
}
