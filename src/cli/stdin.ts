import { decodeText } from "../core/text/text.ts";
import { maxPromptBytes, promptTooLong } from "../runs/input/message.ts";

/** A prompt that is given as `-` is read from stdin. */
export async function readPrompt(given: string): Promise<string> {
  if (given !== "-") return given;
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of process.stdin) {
    bytes += chunk.length;
    if (bytes > maxPromptBytes) throw promptTooLong();
    chunks.push(chunk);
  }
  return decodeText(Buffer.concat(chunks)).replace(/\r?\n$/, "");
}
