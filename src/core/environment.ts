/** Environment variables. They are passed in, never read from `process`, below the surfaces. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** Our own secrets and our providers' keys, which no command of an agent may see. */
const secrets = new Set([
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "ANTHROPIC_CUSTOM_HEADERS",
  "CHAT_API_KEY",
  "GEMINI_API_KEY",
  "GOOGLE_GENERATIVE_AI_API_KEY",
  "OFFSHOOT_DATABASE_URL",
  "OFFSHOOT_MCP_CLIENT_SECRET",
  "OFFSHOOT_TEMPORAL_API_KEY",
  "OFFSHOOT_TOKEN",
  "OLLAMA_API_KEY",
  "OPENAI_API_KEY",
  "OPENROUTER_API_KEY",
  "OTEL_EXPORTER_OTLP_HEADERS",
  "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
]);

/** Git sets these for hooks and aliases. Inherited, they would aim a sandbox's git at the user's repository. */
const gitLocations = new Set([
  "GIT_ALTERNATE_OBJECT_DIRECTORIES",
  "GIT_COMMON_DIR",
  "GIT_DIR",
  "GIT_INDEX_FILE",
  "GIT_NAMESPACE",
  "GIT_OBJECT_DIRECTORY",
  "GIT_PREFIX",
  "GIT_WORK_TREE",
]);

const without = (env: Environment, names: ReadonlySet<string>): Environment =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !names.has(name)));

export const withoutSecrets = (env: Environment): Environment => without(env, secrets);
export const withoutGitLocations = (env: Environment): Environment => without(env, gitLocations);
