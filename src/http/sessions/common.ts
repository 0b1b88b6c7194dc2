import { realpathSync, statSync } from "node:fs";
import { isAbsolute } from "node:path";
import { OffshootError } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { findSession } from "../../sessions/find.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { pageOfItems } from "../omnigent/items.ts";
import type { Call } from "../routing/route.ts";
import { presentSession } from "./present.ts";
import type { Session } from "./wire/sessions.ts";
import type { Gate } from "./wire/work.ts";

/** The session in the path, by its id or its name. */
export const sessionIn = ({ runtime, params }: Call<"id">): Promise<SessionRecord> =>
  findSession(runtime, params.id, { exact: true });

/** Its status is read first, so an idle session's items hold all its output. */
export async function withItems(runtime: Runtime, stale: SessionRecord): Promise<Session> {
  const session = await presentSession(runtime, stale);
  const record = await findSession(runtime, session.id, { exact: true });
  const { data } = await pageOfItems(runtime.store.db, record, { order: "desc", limit: 100 });
  return { ...session, items: data.reverse() };
}

/** For what is named in a body: the path was found, so 404 would mislead. */
export function asBadInput(error: unknown): never {
  if (!(error instanceof OffshootError) || error.code !== "not_found") throw error;
  throw new OffshootError("bad_input", error.message, error.hint, { cause: error });
}

export function workspaceAt(path: string): string {
  try {
    if (isAbsolute(path) && statSync(path).isDirectory()) return realpathSync.native(path);
  } catch {
    // It is refused below.
  }
  const hint = "Give the whole path of a git repository on the server's machine.";
  throw new OffshootError("bad_input", `There is no folder '${clip(path, 200)}'.`, hint);
}

/** Omnigent's clients name a model with no provider, and mean that of the model which it replaces. */
export const withProvider = (model: string, replaced: string | undefined): string =>
  model.includes("/") || !replaced ? model : `${replaced.split("/")[0]}/${model}`;

/** A body that extends `Gate`, under the names that the gate has for its fields. */
export const withGateOptions = <Body extends Gate>({ allow_markers, allow_secrets, ...rest }: Body) => ({
  ...rest,
  allowMarkers: allow_markers,
  allowSecrets: allow_secrets,
});
