// The files that have no lines to blame, in the user's folder and in a session's alike.
import { badInput, type OffshootError } from "../../core/errors.ts";
import { formatBytes } from "../../core/text/text.ts";
import { maxTextBytes } from "../../sessions/authorship/texts.ts";

export const isFolder = (path: string): OffshootError =>
  badInput(`${path} is a folder.`, "Give the path of one file in it.");

export const isIgnored = (path: string): OffshootError =>
  badInput(`Git ignores ${path}, so its lines are not traced.`, "Blame a file that git would commit.");

export const isNoText = (path: string): OffshootError =>
  badInput(
    `${path} is binary, or larger than ${formatBytes(maxTextBytes)}.`,
    "Only the lines of a smaller text file can be traced.",
  );
