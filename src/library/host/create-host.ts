import { resolve } from "node:path";
import { settingsFolders } from "../../agents/settings-folders.ts";
import type { ExtensionSet } from "../../app/extensions/extension-set.ts";
import type { GivenExtensions } from "../../app/extensions/registry.ts";
import type { Scope } from "../../app/scope.ts";
import { extensionTargetOf } from "../../loop/listeners/listeners.ts";
import { findSession } from "../../sessions/find.ts";
import { type CreateOptions, createSession } from "../../sessions/lifecycle/create.ts";
import { checkNotHosted, Host } from "./host.ts";

/** A host on the session `existing`, or on a new one. Its extensions are set up first, since one may provide the model. */
export async function createHost(
  scope: Scope,
  options: CreateOptions,
  additions: GivenExtensions,
  existing?: string,
): Promise<Host> {
  const [{ runtime }, registry] = [scope, await scope.registry()];
  if (options.model) runtime.models.keep(options.model);
  const createWith = async (extensions: ExtensionSet, given: CreateOptions) =>
    (await createSession({ ...runtime, extensionsOf: async () => extensions }, given)).session;

  const found = existing === undefined ? undefined : await findSession(runtime, existing, { exact: true });
  const { repo } = options;
  const repository = repo ? (await settingsFolders({ env: runtime.caller.env, cwd: repo })).repository : undefined;
  const files = (options.extension || []).map((file) => resolve(runtime.caller.cwd, file));
  const fresh = { repository, settings: { extensions: files } };
  if (found) checkNotHosted(registry, found);
  const loaded = await registry.load(found ? await extensionTargetOf(runtime.store.db, found) : fresh, additions);
  const extensions = await registry.setUp(loaded, additions);
  const record = found ?? (await createWith(extensions, options));
  await registry.bind(extensions, record);
  checkNotHosted(registry, record); // Again, with no wait before `assign`, since two may be asked for at once.
  await registry.assign(record.id, Promise.resolve(extensions), additions);

  // A name, a thread and a pull request are for one session only. Unrelated work must not be pushed to that request.
  const create = (current: ExtensionSet) =>
    createWith(current, { ...options, name: undefined, thread: undefined, pr: undefined });
  const host = new Host({ scope, registry, additions, fresh, create }, { record, loaded }, extensions);
  scope.hosts.add(host);
  await extensions.start();
  return host;
}
