// Codex gives a server a few basic variables, and beyond those only the ones that its set-up names.
import type { Environment } from "../core/environment.ts";
import { providers } from "../models/setup/endpoints.ts";

const words = (list: string) => list.split(/\s+/);

/** These are named even if they are not set now, since Offshoot, git or common toolchains read them. */
const always = [
  ...words(
    `HOME CONFINE MODEL OVERLAP DEBUG DATABASE_URL LEASE_SECONDS RETRY_ATTEMPTS RETRY_DELAY_MS STALL_TIMEOUT_MS`,
  ).map((name) => `OFFSHOOT_${name}`),
  ...words("ADDRESS API_KEY NAMESPACE TLS TLS_CA TLS_CERT TLS_KEY TLS_SERVER_NAME").map(
    (name) => `OFFSHOOT_TEMPORAL_${name}`,
  ),
  ...Object.values(providers).flatMap(({ keyVariables, urlVariables }) => [...keyVariables, ...urlVariables]),
  ...words(`ANTHROPIC_WORKSPACE_ID ANTHROPIC_CUSTOM_HEADERS CHAT_SEND_REASONING CODEX_HOME CLAUDE_CONFIG_DIR
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy NODE_EXTRA_CA_CERTS SSL_CERT_FILE
    XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME XDG_STATE_HOME XDG_RUNTIME_DIR GIT_CONFIG_GLOBAL GIT_SSH_COMMAND
    SSH_AUTH_SOCK GNUPGHOME GH_TOKEN GITHUB_TOKEN VIRTUAL_ENV CONDA_PREFIX PYTHONPATH JAVA_HOME GOPATH CARGO_HOME RUSTUP_HOME`),
];

/** Codex passes the first of these by itself. The rest describe one shell or one command, and would be wrong for a server. */
const leftOut =
  /^(HOME|LOGNAME|PATH|SHELL|USER|LANG|LC_ALL|TERM|TMPDIR|TZ|_|PWD|OLDPWD|SHLVL|INIT_CWD|npm_\w+|GIT_(DIR|WORK_TREE|INDEX_FILE)|OFFSHOOT_(OUTPUT|COMMAND))$/;

/** With the names that are set in `env`, an agent's commands get what they would get under any other client. */
export function passedVariables(env: Environment): string[] {
  const set = Object.keys(env).filter((name) => /^[A-Za-z_]\w*$/.test(name) && !leftOut.test(name));
  return [...new Set([...always, ...set])].sort();
}
