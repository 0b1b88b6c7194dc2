// Where programs keep their users' credentials.
import { delimiter, join } from "node:path";
import type { Environment } from "../../core/environment.ts";

export interface CredentialSource {
  /** The program that the credentials belong to. An outside agent is shown its own. */
  readonly owner: string;
  /** Files, and folders that are hidden whole. */
  readonly secret: readonly string[];
  /** Settings that ordinary work needs, and that may hold a credential too. They are shown without it. */
  readonly mixed?: readonly string[];
  /** What stays readable in a folder that is hidden. */
  readonly open?: readonly string[];
  /** What the program prints when it finds no credentials. */
  readonly symptom?: RegExp;
}

/** Both the usual place and the one that a variable names are listed, since a command can unset the variable. */
export function credentialSources(env: Environment, home: string): CredentialSource[] {
  const named = (...variables: string[]) => variables.flatMap((name) => env[name]?.split(delimiter) ?? []);
  const inHome = (...paths: string[]) => paths.map((path) => join(home, path));
  const under = (folders: readonly string[], ...paths: string[]) =>
    folders.flatMap((folder) => paths.map((path) => join(folder, path)));
  const either = (variable: string, usual: string) => [...named(variable), ...inHome(usual)];
  const [config, data] = [either("XDG_CONFIG_HOME", ".config"), either("XDG_DATA_HOME", ".local/share")];
  const gh = [...named("GH_CONFIG_DIR"), ...under(config, "gh")];
  const gnupg = [...either("GNUPGHOME", ".gnupg"), `/run/user/${process.getuid?.()}/gnupg`];
  const huggingFace = [...named("HF_HOME"), ...under(either("XDG_CACHE_HOME", ".cache"), "huggingface")];

  return [
    // The agent's socket is hidden too, since it exports any key that has no passphrase. Commits are signed without it.
    {
      owner: "gpg",
      secret: gnupg,
      open: [
        ...under(gnupg, "pubring.kbx", "pubring.gpg", "trustdb.gpg", "gpg.conf", "common.conf", "S.keyboxd"),
        ...named("SSH_AUTH_SOCK"),
      ],
    },
    {
      owner: "git",
      secret: [...inHome(".git-credentials"), ...under(config, "git/credentials"), ...either("NETRC", ".netrc")],
      symptom: /could not read Username for/,
    },
    // With its folder empty, `gh` still works with a token from the environment. An unreadable file would stop it.
    { owner: "gh", secret: gh, mixed: under(gh, "config.yml"), symptom: /gh auth login/ },
    { owner: "forges", secret: under(config, "glab-cli", "hub", "tea") },
    {
      owner: "aws",
      secret: [...inHome(".aws"), ...named("AWS_SHARED_CREDENTIALS_FILE")],
      mixed: either("AWS_CONFIG_FILE", ".aws/config"),
      symptom: /Unable to locate credentials|Could not load credentials from any providers/,
    },
    {
      owner: "gcloud",
      secret: [...named("CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS"), ...under(config, "gcloud")],
      symptom: /gcloud auth (application-default )?login|default credentials/i,
    },
    { owner: "azure", secret: either("AZURE_CONFIG_DIR", ".azure"), symptom: /az login/ },
    { owner: "kubernetes", secret: either("KUBECONFIG", ".kube"), symptom: /server localhost:8080 was refused/ },
    {
      owner: "docker",
      secret: [
        ...under(either("DOCKER_CONFIG", ".docker"), "config.json"),
        ...under([...config, ...named("XDG_RUNTIME_DIR")], "containers/auth.json"),
        ...named("REGISTRY_AUTH_FILE"),
      ],
    },
    {
      owner: "npm",
      secret: [],
      mixed: [
        ...named("NPM_CONFIG_USERCONFIG", "npm_config_userconfig"),
        ...inHome(".npmrc", ".yarnrc.yml"),
        ...under(config, "pnpm/rc"),
      ],
      symptom: /\b(ENEEDAUTH|E40[134]|ERR_PNPM_FETCH_40[134]|YN0041)\b/,
    },
    { owner: "python", secret: [...inHome(".pypirc"), ...under(config, "pypoetry/auth.toml")] },
    { owner: "cargo", secret: under(either("CARGO_HOME", ".cargo"), "credentials", "credentials.toml") },
    { owner: "gem", secret: [...inHome(".gem/credentials"), ...under(data, "gem/credentials")] },
    { owner: "hashicorp", secret: inHome(".terraform.d/credentials.tfrc.json", ".vault-token") },
    { owner: "postgres", secret: either("PGPASSFILE", ".pgpass") },
    { owner: "huggingface", secret: [...under(huggingFace, "token", "stored_tokens"), ...named("HF_TOKEN_PATH")] },
    {
      owner: "keyrings",
      secret: [
        ...under(data, "keyrings"),
        ...under(config, "sops/age"),
        ...either("PASSWORD_STORE_DIR", ".password-store"),
      ],
    },
    {
      owner: "claude",
      secret: [
        ...under(either("CLAUDE_CONFIG_DIR", ".claude"), ".credentials.json"),
        ...under([...named("CLAUDE_CONFIG_DIR"), home], ".claude.json"),
      ],
    },
    { owner: "codex", secret: under(either("CODEX_HOME", ".codex"), "auth.json") },
    { owner: "gemini", secret: inHome(".gemini/oauth_creds.json", ".gemini/.env") },
    { owner: "opencode", secret: under(data, "opencode/auth.json") },
    { owner: "pi", secret: inHome(".pi/agent/auth.json") },
    { owner: "copilot", secret: under(config, "github-copilot") },
  ];
}

/** The owners that are coding agents. */
export const agentOwners = ["claude", "codex", "gemini", "opencode", "pi", "copilot"];
