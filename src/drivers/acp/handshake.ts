// Takes an agent from its start to a session that can be prompted.

import {
  type AgentCapabilities,
  type ClientContext,
  type LoadSessionResponse,
  type McpServer as OfferedServer,
  PROTOCOL_VERSION,
  RequestError,
} from "@agentclientprotocol/sdk";
import { badInput } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { getArray, getString } from "../../core/text/json.ts";
import { didYouMean } from "../../core/text/suggest.ts";
import { version } from "../../package.ts";
import type { McpServer } from "../../tools/mcp/server.ts";

export interface SessionRequest {
  readonly cwd: string;
  readonly servers: Readonly<Record<string, McpServer>>;
  readonly options: Readonly<Record<string, string>>;
  /** The id of the agent's own session, which is resumed if possible. */
  readonly theirId: string | undefined;
  /** Settings that only this agent understands. */
  readonly meta?: Record<string, unknown>;
}

/** `isNew` means that the agent knows nothing of the conversation so far. */
export async function openSession(agent: ClientContext, request: SessionRequest) {
  // We offer the agent no files and no terminal, so it uses its own, as it does when it runs by itself.
  const { protocolVersion, agentCapabilities, agentInfo } = await agent.request("initialize", {
    protocolVersion: PROTOCOL_VERSION,
    clientCapabilities: {},
    clientInfo: { name: "offshoot", version },
  });
  if (protocolVersion !== PROTOCOL_VERSION)
    throw new Error(`it speaks version ${protocolVersion} of the protocol, and Offshoot speaks ${PROTOCOL_VERSION}`);
  const capabilities = agentCapabilities ?? {};
  const params = { cwd: request.cwd, mcpServers: offered(request.servers, capabilities), _meta: request.meta };

  const method = capabilities.sessionCapabilities?.resume ? "session/resume" : "session/load";
  const canResume = method === "session/resume" || capabilities.loadSession;
  const resume = (sessionId: string) =>
    agent.request(method, { ...params, sessionId }).then(
      (state) => ({ ...state, sessionId }),
      // The agent may have deleted the session, or never saved it. A new one will do, since we have the conversation.
      (error) => (error instanceof RequestError ? undefined : Promise.reject(error)),
    );
  const resumed = canResume && request.theirId !== undefined ? await resume(request.theirId) : undefined;
  const session = resumed ?? (await agent.request("session/new", params));
  if (typeof session?.sessionId !== "string") throw new Error("it gave its session no id");

  let state: LoadSessionResponse = session;
  for (const [id, value] of Object.entries(request.options))
    state = { ...state, ...(await setOption(agent, session.sessionId, state, id, value)) };
  return { theirId: session.sessionId, isNew: !resumed, capabilities, agentName: agentInfo?.name };
}

/** An option that cannot be set is an error: running in another mode could skip the approvals that it was set for. */
async function setOption(
  agent: ClientContext,
  sessionId: string,
  state: LoadSessionResponse,
  id: string,
  value: string,
) {
  const option = state.configOptions?.find((each) => each.id === id);
  if (option?.type === "select") {
    const choices = option.options
      .flatMap((each) => ("group" in each ? each.options : [each]))
      .map((each) => each.value);
    checkOneOf(`value '${value}' for '${id}'`, value, choices);
    return agent.request("session/set_config_option", { sessionId, configId: id, value });
  }
  // Gemini CLI lists its models apart, and takes one by a request that the protocol has since dropped.
  const models = getArray(state, "models", "availableModels");
  if (id === "model" && models.length > 0) {
    const modelId =
      getString(
        models.find((each) => getString(each, "name") === value),
        "modelId",
      ) ?? value;
    checkOneOf(
      `value '${value}' for 'model'`,
      modelId,
      models.flatMap((each) => getString(each, "modelId") ?? []),
    );
    await agent.request("session/set_model", { sessionId, modelId });
    return {};
  }
  const modes = state.modes?.availableModes.map((mode) => mode.id);
  const ids = (state.configOptions ?? []).flatMap((each) => (each.type === "select" ? [each.id] : []));
  checkOneOf(`option '${id}'`, id, [
    ...new Set([...ids, ...(modes ? ["mode"] : []), ...(models.length > 0 ? ["model"] : [])]),
  ]);
  checkOneOf(`value '${value}' for 'mode'`, value, modes ?? []);
  await agent.request("session/set_mode", { sessionId, modeId: value });
  return {};
}

function checkOneOf(what: string, given: string, known: readonly string[]): void {
  if (known.includes(given)) return;
  const choices = known.length > 0 ? didYouMean(given, known) : "It offers none.";
  const hint = phrase`${choices} Fix 'acp.options' in the agent's file, then name it again with ${option("agent")}.`;
  throw badInput(`The agent has no ${what}.`, hint);
}

function offered(servers: SessionRequest["servers"], { mcpCapabilities }: AgentCapabilities): OfferedServer[] {
  const pairs = (record: Readonly<Record<string, string>> = {}) =>
    Object.entries(record).map(([name, value]) => ({ name, value }));
  return Object.entries(servers).map(([name, server]) => {
    if ("command" in server)
      return { name, command: server.command, args: [...(server.args ?? [])], env: pairs(server.env) };
    if (!mcpCapabilities?.http) throw new Error(`it cannot reach an MCP server by its address, as '${name}' needs`);
    return { type: "http", name, url: server.url, headers: pairs(server.headers) };
  });
}
