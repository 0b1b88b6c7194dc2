// A terminal pastes only text, so an image is fetched from the system's clipboard by that system's own program.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import type { Environment } from "../../../core/environment.ts";
import { badInput, notFound, systemCode, unsupported } from "../../../core/errors.ts";
import { formatBytes } from "../../../core/text/text.ts";
import type { NamedBytes } from "../../../sessions/files/mentions.ts";
import { maxAttachmentBytes, mediaTypeOf } from "../../../tools/media/media-type.ts";

/** Gives what the program printed, which is nothing if it failed, as each of them does on an empty clipboard. */
type Run = (program: string, ...args: string[]) => Promise<Buffer>;

interface Clipboard {
  /** The package that has its programs. */
  readonly from: string;
  image(run: Run): Promise<Buffer | undefined>;
  text(run: Run): Promise<Buffer>;
}

const imageTypeIn = (types: Buffer) =>
  ["image/png", "image/jpeg", "image/webp", "image/gif"].find((type) => types.toString().split("\n").includes(type));

const macOs: Clipboard = {
  from: "macOS",
  async image(run) {
    const printed = await run("osascript", "-e", "the clipboard as «class PNGf»");
    return Buffer.from(/PNGf([\dA-F]*)/.exec(printed.toString())?.[1] ?? "", "hex");
  },
  text: (run) => run("pbpaste"),
};

const wayland: Clipboard = {
  from: "wl-clipboard",
  async image(run) {
    const type = imageTypeIn(await run("wl-paste", "--list-types"));
    return type ? run("wl-paste", "--type", type) : undefined;
  },
  text: (run) => run("wl-paste", "--no-newline", "--type", "text"),
};

const x11: Clipboard = {
  from: "xclip",
  async image(run) {
    const type = imageTypeIn(await run("xclip", "-selection", "clipboard", "-o", "-t", "TARGETS"));
    return type ? run("xclip", "-selection", "clipboard", "-o", "-t", type) : undefined;
  },
  text: (run) => run("xclip", "-selection", "clipboard", "-o"),
};

const instead = "Drag the image's file in, or paste its path.";

/** The clipboard's image, or else its text. */
export async function readClipboard(env: Environment, platform = process.platform): Promise<NamedBytes | string> {
  const clipboards = platform === "darwin" ? [macOs] : [env.WAYLAND_DISPLAY && wayland, env.DISPLAY && x11];
  const reachable = clipboards.filter((each) => typeof each === "object");
  if (reachable.length === 0) throw unsupported("There is no clipboard here, as over SSH.", instead);
  const run: Run = (program, ...args) =>
    // osascript prints two digits for each byte.
    promisify(execFile)(program, args, {
      env,
      encoding: "buffer",
      timeout: 5000,
      maxBuffer: 2 * maxAttachmentBytes,
    }).then(
      ({ stdout }) => stdout,
      (error: unknown) => {
        if (systemCode(error) === "ENOENT") throw error;
        if (error instanceof RangeError)
          throw badInput(
            `What is on the clipboard is over ${formatBytes(maxAttachmentBytes)}.`,
            "Copy something smaller.",
          );
        return Buffer.alloc(0);
      },
    );
  for (const clipboard of reachable) {
    try {
      return await contentOf(clipboard, run);
    } catch (error) {
      if (systemCode(error) !== "ENOENT") throw error;
    }
  }
  throw unsupported(`Reading the clipboard needs ${reachable[0]?.from}, which is not installed.`, instead);
}

async function contentOf(clipboard: Clipboard, run: Run): Promise<NamedBytes | string> {
  const bytes = await clipboard.image(run);
  if (bytes && mediaTypeOf(bytes)) return { name: "clipboard", bytes };
  const text = (await clipboard.text(run)).toString();
  // xclip gives whatever it holds when it is asked for text, even an image of a kind that no model reads.
  if (text && !text.includes("\0")) return text.replace(/\r\n?/g, "\n");
  throw notFound("The clipboard holds no image and no text.", instead);
}
