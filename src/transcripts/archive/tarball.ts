import { createReadStream, createWriteStream, statSync } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import tar from "tar-stream";
import { messageOf, OffshootError } from "../../core/errors.ts";
import { clip, formatBytes } from "../../core/text/text.ts";
import type { Source } from "../../formats/source.ts";
import { maxUnpackedBytes } from "./layout.ts";
import { refusal } from "./refusal.ts";

export interface Member {
  readonly name: string;
  readonly size: number;
  readonly content: AsyncIterable<Buffer> | Iterable<Buffer>;
}

export const fileMember = (name: string, path: string): Member => ({
  name,
  size: statSync(path).size,
  content: createReadStream(path),
});

export const bytesMember = (name: string, bytes: Buffer): Member => ({ name, size: bytes.length, content: [bytes] });

/** The same members give the same bytes, which is how a second import of an unchanged session is known. */
export async function writeTarball(path: string, members: () => AsyncIterable<Member>): Promise<void> {
  const unpacked = await pack(path, members(), 6);
  // Some files compress so well that an import would take them for a gzip bomb. Those are stored uncompressed.
  if (unpacked > maxUnpackedBytes(statSync(path).size)) await pack(path, members(), 0);
}

async function pack(path: string, members: AsyncIterable<Member>, level: number): Promise<number> {
  const [archive, gzip] = [tar.pack(), createGzip({ level })];
  async function fill(): Promise<void> {
    for await (const { name, size, content } of members)
      await pipeline(Readable.from(content), archive.entry({ name, size, mode: 0o600, mtime: new Date(0) }));
    archive.finalize();
  }
  const filling = fill().catch((error: Error) => archive.destroy(error));
  await pipeline(archive, gzip, createWriteStream(path));
  await filling;
  return gzip.bytesWritten;
}

/** The files in a tarball. Their names are only compared: nothing is ever unpacked to a path that it gives. */
export async function* readTarball(source: Source): AsyncGenerator<Member> {
  const limit = maxUnpackedBytes(source.size);
  const tooLarge = () => refusal(source.name, `it unpacks to over ${formatBytes(limit)}, the limit for its size`);
  const explain = (cause: unknown) =>
    cause instanceof OffshootError
      ? cause
      : refusal(source.name, `it cannot be unpacked (${messageOf(cause)})`, { cause });
  const extract = tar.extract();
  let [unpacked, declared] = [0, 0];
  async function* counted(chunks: AsyncIterable<Buffer>) {
    for await (const chunk of chunks) {
      unpacked += chunk.length;
      if (unpacked > limit) throw tooLarge();
      yield chunk;
    }
  }
  let failure: unknown;
  const unpacking = pipeline(Readable.from(source.chunks()), createGunzip(), counted, extract).catch((error) => {
    failure = error;
  });
  async function* explained(content: AsyncIterable<unknown>) {
    try {
      yield* content as AsyncIterable<Buffer>;
    } catch (error) {
      await unpacking;
      throw explain(failure ?? error);
    }
  }

  try {
    for await (const entry of extract) {
      const { name, type, size = 0 } = entry.header;
      declared += size;
      if (declared > limit) throw tooLarge();
      if (name.startsWith("/") || name.split("/").includes(".."))
        throw refusal(source.name, `the path ${clip(name, 100)} leaves the sandbox`);
      if (type === "file") yield { name: name.replace(/^\.\//, ""), size, content: explained(entry) };
      else if (type !== "directory") throw refusal(source.name, `${clip(name, 100)} is not a plain file`);
      entry.resume();
    }
    // Gzip's checksum comes last.
    await unpacking;
    if (failure) throw failure;
  } catch (error) {
    throw explain(error);
  } finally {
    extract.destroy();
    await unpacking;
  }
}
