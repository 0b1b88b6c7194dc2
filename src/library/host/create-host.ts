import { resolve } from "node:path";
import { settingsFolders } from "../../agents/settings-folders.ts";
import type { ExtensionSet } from "../../app/extensions/extension-set.ts";
import type { Additions } from "../../app/extensions/in-force.ts";
import type { Scope } from "../../app/scope.ts";
import { extensionTargetOf } from "../../loop/listeners/listeners.ts";
import { findSession } from "../../sessions/find.ts";
import { type CreateOptions, createSession } from "../../sessions/lifecycle/create.ts";
import { checkNotHosted, Host } from "./host.ts";

/** A host on the session `existing`, or on a new one. Its extensions are set up first, since one may provide the model. */
export async function createHost(
  scope: Scope,
  options: CreateOptions,
  additions: Additions,
  existing?: string,
): Promise<Host> {
  const [{ runtime }, inForce] = [scope, await scope.inForce()];
  const createWith = async (extensions: ExtensionSet, given: CreateOptions) =>
    (await createSession({ ...runtime, extensionsOf: async () => extensions }, given)).session;

  const found = existing === undefined ? undefined : await findSession(runtime, existing, { exact: true });
  const { repo } = options;
  const repository = repo ? (await settingsFolders({ env: runtime.caller.env, cwd: repo })).repository : undefined;
  const files = (options.extension || []).map((file) => resolve(runtime.caller.cwd, file));
  const fresh = { repository, settings: { extensions: files } };
  if (found) checkNotHosted(inForce, found);
  const loaded = await inForce.load(found ? await extensionTargetOf(runtime.store.db, found) : fresh, additions);
  const extensions = await inForce.setUp(loaded, additions);
  const record = found ?? (await createWith(extensions, options));
  await inForce.bind(extensions, record);
  checkNotHosted(inForce, record); // Again, with no wait before `hand`, since two may be asked for at once.
  await inForce.hand(record.id, Promise.resolve(extensions), additions);

  // A name and a thread are for one session only.
  const create = (current: ExtensionSet) => createWith(current, { ...options, name: undefined, thread: undefined });
  const host = new Host({ scope, inForce, additions, fresh, create }, { record, loaded }, extensions);
  scope.hosts.add(host);
  await extensions.start();
  return host;
}
