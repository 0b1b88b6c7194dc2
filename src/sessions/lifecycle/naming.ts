import { crashPoint } from "../../core/crash-point.ts";
import { badInput } from "../../core/errors.ts";
import { branchOf } from "../../core/names.ts";
import { printable, wellFormed } from "../../core/text/text.ts";
import { finishPending, lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { type SessionRecord, setLabel, updateSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { WithStore } from "../../store/store.ts";
import { type EntryView, viewEntry } from "../../views/entry.ts";
import { type SessionView, viewSession } from "../../views/session.ts";
import { type EntryRef, findEntry } from "../find.ts";
import { checkNameFree } from "./store-session.ts";

const maxLabelChars = 200;

export const isLabel = (text: string): boolean =>
  !/^\d*$|[\n\t]/.test(text) && printable(wellFormed(text)) === text && text.length <= maxLabelChars;

/** Gives an entry a name that can stand wherever a REF can. A label that the session already has is moved. */
export async function labelEntry(
  runtime: WithStore,
  session: SessionRecord,
  ref: EntryRef,
  text: string,
): Promise<EntryView> {
  const label = wellFormed(text).trim();
  if (!isLabel(label)) {
    const message = `A label is one line of up to ${maxLabelChars} characters, and not just a number.`;
    throw badInput(message, "Try one such as 'before-refactor'.");
  }
  const entry = await findEntry(runtime, session, ref);
  await setLabel(runtime.store.db, session.id, label, entry.id);
  return { ...viewEntry(entry), labels: [label] };
}

/**
 * Renames a session and its branch. Its folder keeps its path, which shells and editors may have open. `along` commits
 * with the name, also when that stays the same.
 */
export async function renameSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  name: string,
  along?: (tx: Db) => Promise<void>,
): Promise<SessionView> {
  const isNew = name !== session.name;
  await using lock = isNew && session.sandboxId ? await lockSandbox(runtime, session.sandboxId) : undefined;
  const { branch, repository } = lock?.sandbox.main.record ?? {};
  if (isNew) await checkNameFree(runtime, name, (branch && repository?.gitDir) ?? null);
  async function rename(tx: Db): Promise<void> {
    await along?.(tx);
    if (isNew) await updateSession(tx, session.id, { name });
  }
  // In a sandbox that is shared, the branch may be named after another session.
  if (!lock || branch !== branchOf(session.name)) {
    await runtime.store.transaction(rename);
    return viewSession(runtime, session);
  }

  await save(lock);
  const from = lock.sandbox.record.checkouts.map(({ branch, published }) => ({ branch, published }));
  const checkouts = lock.sandbox.record.checkouts.map((checkout) => ({
    ...checkout,
    branch: checkout.branch?.replace(branchOf(session.name), () => branchOf(name)) ?? null,
    published: null,
  }));
  await lock.commitWith({ checkouts, pending: { kind: "rename", from } }, rename);
  crashPoint("rename_recorded");
  await finishPending(lock);
  return viewSession(runtime, session);
}
