// An uploaded agent. Its bundle is unpacked in memory, and nothing in it is run.
import { posix } from "node:path";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { extract } from "tar-stream";
import { type ReadAgent, readAgentFile } from "../../agents/omnigent.ts";
import { configNames, isAgentFileName } from "../../agents/settings-files.ts";
import { badInput, messageOf, systemCode } from "../../core/errors.ts";
import { clip, decodeText, formatBytes, listSome } from "../../core/text/text.ts";
import { HttpError } from "../routing/errors.ts";

export const maxUnpackedBytes = 32 * 1024 * 1024;
const maxBundleFiles = 10_000;

const howToMake = "Make one with: tar czf agent.tar.gz agent.yaml";
const refuse = (message: string, hint = howToMake) => badInput(message, hint);
const tooLarge = (limit: string) =>
  new HttpError(413, `The bundle unpacks to over ${limit}.`, "Only its agent file is needed.");

/** All that an uploaded agent may have. Anything else, such as `mcp`, could start a program or read our environment. */
const allowedKeys = [
  "name",
  "description",
  "model",
  "prompt",
  "tools",
  "approve",
  "maxTurns",
  "contextWindow",
  "subagents",
];

export async function readBundle(bytes: Uint8Array): Promise<ReadAgent> {
  const files = await unpack(bytes);
  const candidates = [...files.keys()].filter(isAgentFileName);
  const path = candidates.find((name) => configNames.includes(name)) ?? (candidates.length === 1 && candidates[0]);
  const file = path && files.get(path);
  if (!file) {
    const has =
      candidates.length > 1 ? listSome(candidates) : `none, among ${listSome([...files.keys()], 5) || "no files"}`;
    throw refuse(`A bundle needs one YAML file at its top, or a config.yaml. This one has ${clip(has, 300)}.`);
  }
  const agent = await readAgentFile({ path, bytes: file }, async (name) => {
    const beside = files.get(posix.normalize(name));
    return beside && decodeText(beside);
  });
  const [risky] = Object.entries(agent.spec).find(([key, value]) => value && !allowedKeys.includes(key)) ?? [];
  if (risky || agent.spec.model?.startsWith("script/")) {
    const message = `${path}: an uploaded agent cannot have ${risky ? `'${risky}'` : "a scripted model"}.`;
    throw refuse(message, "Put its file in the server's --agents folder instead.");
  }
  return agent;
}

async function unpack(bytes: Uint8Array): Promise<Map<string, Buffer>> {
  const tar = await promisify(gunzip)(bytes, { maxOutputLength: maxUnpackedBytes }).catch((error: unknown) => {
    if (systemCode(error) === "ERR_BUFFER_TOO_LARGE") throw tooLarge(formatBytes(maxUnpackedBytes));
    throw refuse(`The bundle is not a whole gzip file (${messageOf(error)}).`);
  });
  const files = new Map<string, Buffer>();
  const entries = extract();
  entries.end(tar);
  try {
    let count = 0;
    for await (const entry of entries) {
      if (++count > maxBundleFiles) throw tooLarge(`${maxBundleFiles.toLocaleString("en-US")} files`);
      const chunks: Buffer[] = [];
      for await (const chunk of entry) chunks.push(chunk as Buffer);
      if (entry.header.type === "file") files.set(posix.normalize(entry.header.name), Buffer.concat(chunks));
    }
  } catch (error) {
    throw error instanceof HttpError ? error : refuse("The bundle is gzip, but what it holds is not a whole tar file.");
  }
  return files;
}
