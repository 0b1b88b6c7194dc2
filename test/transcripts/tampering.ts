// Takes an export apart and puts it together again, with none of the code under test.
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import tar from "tar-stream";

/** Each member's bytes, by its name. */
export async function membersOf(file) {
  const extract = tar.extract();
  extract.end(gunzipSync(readFileSync(file)));
  const members = {};
  for await (const entry of extract) members[entry.header.name] = await buffer(entry);
  return members;
}

/** A member may also be a header, with no content. */
export async function tarballOf(members) {
  const pack = tar.pack();
  for (const [name, content] of Object.entries(members)) {
    if (content?.type) pack.entry({ name, ...content });
    else if (content !== undefined) pack.entry({ name }, content);
  }
  pack.finalize();
  return gzipSync(await buffer(pack), { level: 1 });
}

export const recordsIn = (bytes) =>
  String(bytes)
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
