// Agent files as a server is given them: in omnigent's form, or in ours.
import { z } from "zod";
import { clip, listSome, wellFormed } from "../core/text/text.ts";
import { parseYaml } from "../core/text/yaml.ts";
import { providers } from "../models/setup/endpoints.ts";
import type { OwnEndpoint } from "../store/conversation/endpoints.ts";
import type { AgentSpec } from "./agent.ts";
import { parseAgent } from "./formats.ts";
import type { SettingsFile } from "./settings-files.ts";

export interface ReadAgent {
  readonly spec: AgentSpec;
  readonly endpoint?: OwnEndpoint;
  readonly warnings: readonly string[];
}

/** Returns the text of the file of that name in the agent's folder, if there is one. */
export type ReadSibling = (name: string) => Promise<string | undefined>;

const text = z.string().trim();

/** A secret is checked with `refine`, because the usual error message would repeat its value. */
const secret = (problem: string, isFine: (value: string) => boolean) =>
  z
    .unknown()
    .transform((value) => (typeof value === "string" || typeof value === "number" ? String(value).trim() : "\0"))
    .refine((value) => value === "" || isFine(value), problem);

function isPlainUrl(value: string): boolean {
  const url = /^[\x21-\x7e]+$/.test(value) && URL.canParse(value) ? new URL(value) : undefined;
  return Boolean(url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search);
}

const executor = z.looseObject({
  model: text.nullish(),
  harness: text.nullish(),
  config: z.looseObject({ harness: text.nullish() }).nullish(),
  auth: z
    .unknown()
    .refine((value) => typeof value === "object" && !Array.isArray(value), "'auth' must hold keys and values")
    .pipe(
      z.looseObject({
        api_key: secret("'api_key' holds what no key does", (key) => /^(?!["'])[\x21-\x7e]+$/.test(key)).nullish(),
        base_url: secret(
          "'base_url' must be an http or https address, with no password or query",
          isPlainUrl,
        ).nullish(),
      }),
    )
    .nullish(),
});

const omnigentFile = z.looseObject({
  name: text.regex(/^[^\p{Cc}/]{1,128}$/u, "up to 128 characters, with no slash"),
  description: text.nullish(),
  prompt: text.nullish(),
  instructions: text.nullish(),
  spec_version: z.unknown().optional(),
  executor: executor.nullish(),
});

const omnigentKeys = ["executor", "instructions", "spec_version", "os_env", "llm"];
const harnesses = new Map<string, OwnEndpoint["provider"]>([
  ["claude-sdk", "anthropic"],
  ["openai-agents", "openai"],
]);

export async function readAgentFile(file: SettingsFile, readSibling: ReadSibling): Promise<ReadAgent> {
  const keys = Object.keys(parseYaml(file.bytes, file.path, z.looseObject({})));
  if (!keys.some((key) => omnigentKeys.includes(key))) return { spec: parseAgent(file), warnings: [] };

  const given = parseYaml(file.bytes, file.path, omnigentFile);
  const { model, auth, config } = given.executor ?? {};
  const warnings: string[] = [];
  const unused = [
    ...keys.filter((key) => !Object.hasOwn(omnigentFile.shape, key)),
    ...Object.keys(given.executor ?? {}).flatMap((key) =>
      Object.hasOwn(executor.shape, key) ? [] : `executor.${key}`,
    ),
  ];
  if (unused.length > 0) warnings.push(`${file.path}: these keys are not used: ${clip(listSome(unused), 500)}.`);

  const harness = given.executor?.harness || config?.harness || "openai-agents";
  const provider = harnesses.get(harness) ?? (harness.startsWith("claude") ? "anthropic" : "openai");
  if (!harnesses.has(harness))
    warnings.push(`${file.path}: the harness '${clip(harness, 60)}' is not run. The model is called as ${provider}'s.`);
  if (auth?.api_key?.startsWith("$"))
    warnings.push(`${file.path}: 'api_key' is sent as written, with no variable read.`);
  const endpoint =
    auth?.api_key || auth?.base_url
      ? // A server that wants no key is still sent one, which must not be ours.
        { provider, baseUrl: auth.base_url ?? "", apiKey: auth.api_key || "none" }
      : undefined;

  const id = model || (endpoint && providers[provider].defaultModel);
  const words = given.instructions || given.prompt;
  const prompt = (words && /^[^\n]{1,255}$/.test(words) && (await readSibling(words))) || words;
  const spec = {
    name: wellFormed(given.name),
    description: given.description ?? undefined,
    prompt: prompt ? wellFormed(prompt) : undefined,
    model: id ? `${provider}/${wellFormed(id)}` : undefined,
  };
  return { spec, endpoint, warnings };
}
