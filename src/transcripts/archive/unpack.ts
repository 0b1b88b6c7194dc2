import { createWriteStream } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { unsupported } from "../../core/errors.ts";
import { defaultFileSettings } from "../../core/file-settings.ts";
import { isObject, tryParseJson } from "../../core/text/json.ts";
import { clip, decodeText, formatBytes } from "../../core/text/text.ts";
import { unknownFormat } from "../../formats/detect.ts";
import { Source } from "../../formats/source.ts";
import { hashOf } from "../../store/files/blobs.ts";
import { mediaTypeOf } from "../../tools/media/media-type.ts";
import type { StagedImport } from "../stage.ts";
import { mayBeTarball } from "./head.ts";
import type { Blobs } from "./import-checkpoints.ts";
import { formatName, formatVersion, hashes, type Manifest, manifestSchema, members } from "./layout.ts";
import { parseOrRefuse, refusal } from "./refusal.ts";
import { type Member, readTarball } from "./tarball.ts";

const maxManifestBytes = 4 * 1024 * 1024;

/** The manifest is the first member, so most refusals need no further reading. */
export async function readManifest(source: Source): Promise<Manifest> {
  if (!mayBeTarball(source.head(2048))) throw unknownFormat(source);
  for await (const member of readTarball(source)) {
    if (member.name !== members.manifest) continue;
    const where = `${source.name}, ${member.name}`;
    const manifest = tryParseJson(decodeText(await bytesOf(member, maxManifestBytes, where)));
    if (manifest === undefined) throw refusal(where, "it is not valid JSON");
    if (!isObject(manifest) || manifest.format !== formatName) break;
    if (typeof manifest.version === "number" && manifest.version > formatVersion) {
      const message = `${source.name} is in version ${manifest.version} of the export format, and this Offshoot reads ${formatVersion}.`;
      throw unsupported(message, "Upgrade Offshoot.");
    }
    return parseOrRefuse(manifestSchema, manifest, where);
  }
  throw unknownFormat(source);
}

const files = [members.commits, ...[...hashes.keys()].map(members.nested), members.checkpoints, members.entries];

export interface Unpacked {
  /** The export's name, for messages. */
  readonly name: string;
  readonly folder: string;
  readonly blobs: Blobs;
  /** The path to which each member other than a blob was unpacked. */
  readonly paths: ReadonlyMap<string, string>;
  /** Opens a member, and refuses the export if it is missing. */
  open(member: string): Source;
}

/** Stages the blobs, and puts the other members in `folder`. Unknown members are skipped. */
export async function unpack(source: Source, stage: StagedImport, folder: string): Promise<Unpacked> {
  const blobs = new Map<string, NonNullable<ReturnType<Blobs["get"]>>>();
  const paths = new Map<string, string>();
  for await (const member of readTarball(source)) {
    const where = `${source.name}, ${clip(member.name, 100)}`;
    const name = files.find((known) => known === member.name);
    if (name) {
      if (paths.has(name)) throw refusal(where, "it is there twice");
      paths.set(name, join(folder, name));
      await pipeline(member.content, createWriteStream(join(folder, name)));
    } else if (member.name.startsWith(members.blob(""))) {
      const bytes = await bytesOf(member, defaultFileSettings.limits.fileBytes, where);
      const hash = hashOf(bytes);
      if (member.name !== members.blob(hash)) throw refusal(where, "its content does not match its hash");
      await stage.addBlob(bytes, hash);
      blobs.set(hash, {
        size: bytes.length,
        mediaType: mediaTypeOf(bytes) ?? "text/plain",
        isText: !bytes.includes(0),
      });
    }
  }
  function open(member: string): Source {
    const path = paths.get(member);
    if (!path) throw refusal(source.name, `it has no ${member}`);
    return Source.open(path, `${source.name}, ${member}`);
  }
  return { name: source.name, folder, blobs, paths, open };
}

function bytesOf({ size, content }: Member, limit: number, where: string): Promise<Buffer> {
  if (size > limit) throw refusal(where, `it is over ${formatBytes(limit)}, the limit for it`);
  return buffer(Readable.from(content));
}
