import type { Environment } from "../../core/environment.ts";
import { createFetch } from "../../models/setup/fetch.ts";
import { proxyFor } from "../../models/setup/proxy.ts";

/** MCP servers are reached as providers are: through the proxy that `env` names for them. */
export const networkFor = (env: Environment) => ({ fetchFor: (url: URL) => createFetch(proxyFor(url, env)) });
