// Checks of a file's first bytes. They are kept apart from the archive's readers, which are slow to load.
import { constants, gunzipSync } from "node:zlib";
import { orUndefined } from "../../core/errors.ts";

export const manifestMember = "offshoot.json";
const tarMagicAt = 257;

/** Returns undefined if the bytes are not gzip, or are damaged. */
const unpacked = (head: Buffer): string | undefined =>
  orUndefined(() => gunzipSync(head, { finishFlush: constants.Z_SYNC_FLUSH }).toString("latin1"));

/** A tarball starts with the name of its first member. */
export const beginsAsExport = (head: Buffer): boolean => unpacked(head)?.startsWith(`${manifestMember}\0`) ?? false;

/** A compressed transcript is not a damaged export. If the head is unreadable, unpacking will report why. */
export const mayBeTarball = (head: Buffer): boolean => {
  const start = unpacked(head);
  return !start || start.startsWith("ustar", tarMagicAt);
};
