import type { Attachment } from "../entries.ts";

/*
 * Everything that repair says to a model. A change here changes requests that were already sent, which costs old
 * sessions their prompt cache and their signed reasoning once.
 */

export const fromOffshoot = (text: string): string => `[Offshoot] ${text}`;

export const continuePrompt = fromOffshoot("Continue.");
export const interrupted = fromOffshoot("The user interrupted you here.");
export const resultsReceived = "I have the results.";
export const notRun = "This call was not run.";
export const noOutput = "(no output)";
export const emptyMessage = "(empty message)";

export function summary(text: string, promptFollows: boolean): string {
  const intro = fromOffshoot("The conversation so far was replaced by this summary, to save room.");
  const outro = "\n\nThe prompt of that time follows, word for word. The summary covers the work already done on it.";
  return `${intro}\n\n<summary>\n${text}\n</summary>${promptFollows ? outro : ""}`;
}

export const cutHere = (bytes: number): string =>
  `\n${fromOffshoot(`${bytes} bytes of this result are left out here, to fit the context window.`)}\n`;

export const callAsText = (tool: string, input: string): string => `(I called the tool ${tool} with ${input})`;
export const resultAsText = (tool: string, text: string): string => fromOffshoot(`Result of ${tool}:\n${text}`);
export const attachedToResult = (tool: string): string => fromOffshoot(`The result of ${tool} came with this:`);

export const textFile = ({ name }: Attachment, text: string): string =>
  `<file name=${JSON.stringify(name)}>\n${text}\n</file>`;

export const leftOut = ({ name, mediaType }: Attachment, reason: string): string =>
  fromOffshoot(`${name} (${mediaType}) is not shown: ${reason}.`);
