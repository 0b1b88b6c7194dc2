import { demand } from "./checks.ts";

const signatures = {
  "image/png": /^\x89PNG/,
  "image/jpeg": /^\xff\xd8\xff/,
  "image/gif": /^GIF8/,
  "image/webp": /^RIFF.{4}WEBP/s,
  "application/pdf": /^%PDF/,
};

export const allTypes = Object.keys(signatures);

/** The longer side of a PNG, GIF or JPEG, in pixels. */
function longerSide(bytes: Buffer, mediaType: string): number {
  if (mediaType === "image/png" && bytes.length >= 24) return Math.max(bytes.readUInt32BE(16), bytes.readUInt32BE(20));
  if (mediaType === "image/gif" && bytes.length >= 10) return Math.max(bytes.readUInt16LE(6), bytes.readUInt16LE(8));
  for (let at = 2; mediaType === "image/jpeg" && at + 9 <= bytes.length; at += 2 + bytes.readUInt16BE(at + 2)) {
    if (bytes[at + 1] >= 0xc0 && bytes[at + 1] <= 0xc2) {
      return Math.max(bytes.readUInt16BE(at + 5), bytes.readUInt16BE(at + 7));
    }
  }
  return 0;
}

export function checkMedia(files, { types = allTypes, base64Bytes = Infinity, count = Infinity, pixels = Infinity }) {
  const images = files.filter((file) => file.mediaType.startsWith("image/"));
  demand(images.length <= count, `Too many images: ${images.length} > ${count}`);
  let pages = 0;
  for (const { mediaType, data } of files) {
    demand(types.includes(mediaType), `Unsupported image or document type ${mediaType}`);
    const bytes = Buffer.from(data, "base64");
    demand(signatures[mediaType].test(bytes.toString("latin1", 0, 16)), `The image or PDF is not ${mediaType}`);
    if (mediaType === "application/pdf") {
      demand(!bytes.includes("/Encrypt"), "The PDF is password protected");
      pages += bytes.toString("latin1").match(/\/Type\s*\/Page\b/g)?.length ?? 0;
    } else {
      demand(data.length <= base64Bytes, `image exceeds the maximum: ${data.length} bytes > ${base64Bytes} bytes`);
      demand(longerSide(bytes, mediaType) <= pixels, `image dimensions exceed max allowed size: ${pixels} pixels`);
    }
  }
  demand(pages <= count, `A maximum of ${count} PDF pages may be provided`);
}
