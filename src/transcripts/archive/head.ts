// What the first bytes of a file tell, without the weight of the archive's readers.
import { constants, gunzipSync } from "node:zlib";

export const manifestMember = "offshoot.json";
const tarMagicAt = 257;

/** Undefined if it is not gzip, or is damaged. */
function unpacked(head: Buffer): string | undefined {
  try {
    return gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }).toString("latin1");
  } catch {
    return undefined;
  }
}

/** A tarball begins with the name of its first member. */
export const beginsAsExport = (head: Buffer): boolean => unpacked(head)?.startsWith(`${manifestMember}\0`) ?? false;

/** A compressed transcript is not a damaged export. Where it cannot be told, reading it will say what is wrong. */
export const mayBeTarball = (head: Buffer): boolean => {
  const start = unpacked(head);
  return !start || start.startsWith("ustar", tarMagicAt);
};
