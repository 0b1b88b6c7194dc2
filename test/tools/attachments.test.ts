import { randomBytes } from "node:crypto";
import { crc32, deflateSync } from "node:zlib";
import sharp from "sharp";
import { expect, test } from "vitest";
import { maxAttachedTextBytes, prepareAttachment } from "../../src/tools/attachments.ts";
import { maxImageBase64Bytes } from "../../src/tools/media/image.ts";
import { blobStore } from "./bench.ts";

const plain = (width, height) => sharp({ create: { width, height, channels: 3, background: "teal" } });
const noise = (side) => sharp(randomBytes(side * side * 3), { raw: { width: side, height: side, channels: 3 } });

async function attach(bytes) {
  const { blobs, put } = blobStore();
  const attachment = await prepareAttachment("file.bin", bytes, put);
  return { ...attachment, sent: blobs.get(attachment.blob), kept: blobs.get(attachment.original) };
}

const pdf = (body, trailer = "") =>
  Buffer.from(`%PDF-1.7\n${body}\ntrailer\n<< /Root 1 0 R ${trailer}>>\n%%EOF\n`, "latin1");
const pageTree = (count) => `2 0 obj\n<< /Type /Pages /Kids [3 0 R] /Count ${count} >>\nendobj\n`;

test.each(["jpeg", "png", "gif", "webp"])("a small %s is stored as it is", async (format) => {
  const bytes = await plain(30, 20).toFormat(format).toBuffer();
  expect(await attach(bytes)).toMatchObject({ mediaType: `image/${format}`, sent: bytes, kept: undefined });
});

test("a wide, heavy or sideways image is made fit, and its original kept", async () => {
  const cases = [
    [plain(4000, 100).png(), { format: "png", width: 2000, height: 50 }],
    [noise(1200).png({ compressionLevel: 0 }), { format: "jpeg", width: 1200 }],
    [plain(30, 20).withMetadata({ orientation: 6 }).jpeg(), { format: "jpeg", width: 20, height: 30 }],
  ];
  for (const [image, expected] of cases) {
    const original = await image.toBuffer();
    const { sent, kept, mediaType, bytes } = await attach(original);
    expect(await sharp(sent).metadata()).toMatchObject(expected);
    expect([mediaType, bytes, kept.equals(original)]).toEqual([`image/${expected.format}`, sent.length, true]);
    expect(sent.toString("base64").length).toBeLessThanOrEqual(maxImageBase64Bytes);
  }
});

test("text is stored as UTF-8", async () => {
  const original = Buffer.from("\ufeffcafé\r\n", "utf16le");
  expect(await attach(original)).toMatchObject({
    mediaType: "text/plain",
    sent: Buffer.from("café\r\n"),
    kept: original,
  });
});

test("a PDF's pages are counted, after an update and inside an object stream too", async () => {
  const branch = "3 0 obj\n<< /Type /Pages /Parent 2 0 R /Count 2 >>\nendobj\n";
  const packed = deflateSync("9 0 2 13 <</Count 99>><</Count 7/Type/Pages>>").toString("latin1");
  const stream = `4 0 obj\n<</Type/ObjStm/N 2/First 9/Filter/FlateDecode>>\nstream\n${packed}\nendstream\nendobj`;
  const files = [pdf(pageTree(3) + branch), pdf(pageTree(5) + pageTree(4)), pdf(stream), pdf(pageTree("8 0 R"))];
  expect((await Promise.all(files.map(attach))).map(({ pages }) => pages)).toEqual([3, 4, 7, undefined]);
});

test("what no model can take is refused with its cause, and nothing is stored", async () => {
  const png = await noise(64).png().toBuffer();
  const jpeg = await noise(64).jpeg().toBuffer();
  const bomb = Buffer.from(png);
  bomb.writeUInt32BE(60_000, 16);
  bomb.writeUInt32BE(60_000, 20);
  bomb.writeUInt32BE(crc32(bomb.subarray(12, 29)), 29);
  const cases = [
    [png.subarray(0, png.length / 2), "damaged image"],
    [jpeg.subarray(0, jpeg.length / 2), "damaged image"],
    [bomb, "60000 by 60000"],
    [await plain(4, 4).tiff().toBuffer(), "not a kind of file"],
    [pdf(pageTree(1), "/Encrypt 9 0 R"), "encrypted"],
    [pdf(pageTree(601)), "601 pages"],
    [pdf(" ".repeat(21 * 2 ** 20)), "20 MiB at most"],
    [pdf(pageTree(1)).subarray(0, 40), "damaged PDF"],
    [Buffer.from("caf\xe9", "latin1"), "not UTF-8"],
    [Buffer.alloc(maxAttachedTextBytes + 1, "a"), "512 KiB"],
    [Buffer.alloc(0), "empty"],
  ];
  const { blobs, put } = blobStore();
  for (const [bytes, cause] of cases) {
    const refusal = { code: "bad_input", message: expect.stringContaining(cause) };
    await expect(prepareAttachment("file", bytes, put)).rejects.toMatchObject(refusal);
  }
  expect(blobs.size).toBe(0);
});
