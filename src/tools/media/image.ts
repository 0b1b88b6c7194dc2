import { badInput, messageOf, unsupported } from "../../core/errors.ts";
import { firstLine } from "../../core/text/text.ts";

/** Every provider accepts these two limits, however many images a request has. */
const maxImageSide = 2000;
export const maxImageBase64Bytes = 4_500_000;
/** A small file can unpack to gigabytes, so the size that it declares is checked first. */
const maxImagePixels = 120_000_000;

const jpegQualities = [85, 60, 30];

interface Image {
  readonly bytes: Uint8Array;
  readonly mediaType: string;
}

const fits = ({ length }: Uint8Array): boolean => Math.ceil(length / 3) * 4 <= maxImageBase64Bytes;

/** `image` itself if every provider takes it, or else a copy that is smaller, upright and still. */
export async function fitImage(name: string, image: Image): Promise<Image> {
  const { default: sharp } = await import("sharp").catch((cause: unknown) => {
    const hint = "Install Offshoot again, with its optional dependencies.";
    throw unsupported("The image library could not be loaded on this machine.", hint, { cause });
  });
  const damaged = (cause: unknown): never => {
    const message = `${name} is a damaged image (${firstLine(messageOf(cause))}).`;
    throw badInput(message, "Save or export it again.", { cause });
  };
  // Mere warnings are common in photographs that every viewer shows.
  const source = sharp(image.bytes, { failOn: "error", limitInputPixels: false });
  const { width, height, pages = 1, orientation = 1 } = await source.metadata().catch(damaged);
  const tooLarge = () => badInput(`${name} is too large an image (${width} by ${height} pixels).`, "Scale it down.");
  if (width * height > maxImagePixels) throw tooLarge();

  if (Math.max(width, height) <= maxImageSide && fits(image.bytes) && pages === 1 && orientation === 1) {
    // The image is decoded only to find damage: an image that a provider refuses would fail every later request.
    await source.raw().toBuffer().catch(damaged);
    return image;
  }

  const scaled = source.autoOrient().resize(maxImageSide, maxImageSide, { fit: "inside", withoutEnlargement: true });
  if (image.mediaType !== "image/jpeg") {
    const bytes = await scaled.clone().png().toBuffer().catch(damaged); // PNG keeps the text of a screenshot sharp.
    if (fits(bytes)) return { bytes, mediaType: "image/png" };
  }
  for (const quality of jpegQualities) {
    const bytes = await scaled.clone().flatten({ background: "white" }).jpeg({ quality }).toBuffer().catch(damaged);
    if (fits(bytes)) return { bytes, mediaType: "image/jpeg" };
  }
  throw tooLarge();
}
