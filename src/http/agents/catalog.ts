// The agents that a server offers. An uploaded agent has an id; any other agent's id is its name.
import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { AgentSpec } from "../../agents/agent.ts";
import { listAgents } from "../../agents/find.ts";
import { type ReadAgent, readAgentFile } from "../../agents/omnigent.ts";
import { configNames, isAgentFileName, namesIn, readSettingsFile } from "../../agents/settings-files.ts";
import { badInput, notFound, type OffshootError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { StoredAgent } from "../../core/settings.ts";
import { clip, decodeText } from "../../core/text/text.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { putEndpoint } from "../../store/conversation/endpoints.ts";
import { getUploadedAgent, putUploadedAgent } from "../../store/conversation/uploads.ts";
import type { Db } from "../../store/db/schema.ts";

export const agentIdOf = ({ uploaded, alias, name }: StoredAgent): string => uploaded?.id ?? alias ?? name;

export const noSuchAgent = (id: string): OffshootError =>
  notFound(`There is no agent '${clip(id, 80)}'.`, "List them with GET /v1/agents.");

const withStoredEndpoint = async (db: Db, { spec, endpoint }: ReadAgent): Promise<AgentSpec> =>
  endpoint ? { ...spec, endpointId: await putEndpoint(db, endpoint) } : spec;

/** Stores a new agent, or the next version of the one with `id`. */
export async function saveUpload(tx: Db, agent: ReadAgent, id = `ag_${newId()}`): Promise<AgentSpec> {
  const spec = await withStoredEndpoint(tx, agent);
  return { ...spec, uploaded: { id, version: await putUploadedAgent(tx, id, spec) } };
}

export class AgentCatalog {
  readonly #given = new Map<string, ReadAgent>();

  /** Reads each `NAME.yaml` and `NAME/config.yaml` in `folders`. A broken one keeps the server from starting. */
  static async load(folders: readonly string[], notify: (text: string) => void): Promise<AgentCatalog> {
    const catalog = new AgentCatalog();
    for (const folder of folders) {
      if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
        throw notFound(`There is no folder ${folder}.`, "--agents takes a folder of agent files.");
      const paths = (await namesIn(folder)).flatMap((name) =>
        isAgentFileName(name) ? join(folder, name) : configNames.map((config) => join(folder, name, config)),
      );
      for (const path of paths) {
        const file = await readSettingsFile(path);
        if (!file) continue;
        const agent = await readAgentFile(file, async (name) => {
          const beside = await readSettingsFile(resolve(dirname(path), name)).catch(() => undefined);
          return beside && decodeText(beside.bytes);
        });
        const { name } = agent.spec;
        if (catalog.#given.has(name))
          throw badInput(`${path} is a second agent named '${name}'.`, "Rename one of them.");
        for (const warning of agent.warnings) notify(warning);
        catalog.#given.set(name, agent);
      }
    }
    return catalog;
  }

  /** Finds an agent of `--agents`, or an uploaded one. Undefined leaves the search to the usual folders. */
  async find(db: Db, id: string): Promise<AgentSpec | undefined> {
    const given = this.#given.get(id);
    if (given) return withStoredEndpoint(db, given);
    // The command line would take this for a path, and read it.
    if (/\/|\.ya?ml$/i.test(id)) throw noSuchAgent(id);
    return (await getUploadedAgent(db, id))?.spec;
  }

  /** Every agent except the uploaded ones. */
  async list({ home, caller }: Runtime, repository?: string): Promise<AgentSpec[]> {
    const usual = (await listAgents({ home, repository }, caller.env)).agents.map(({ spec }) => spec);
    return [
      ...[...this.#given.values()].map(({ spec }) => spec),
      ...usual.filter(({ name }) => !this.#given.has(name)),
    ];
  }
}
