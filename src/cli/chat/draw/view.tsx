import { type Instance, render, Text, useCursor, useStdout } from "ink";
import { createElement, type ReactElement } from "react";
import type { Frame } from "./frame.ts";

/** Is handed the function that prints above the frame. */
type OnWriter = (write: (text: string) => void) => void;

function FrameView({ frame, onWriter }: { frame: Frame; onWriter: OnWriter }) {
  useCursor().setCursorPosition(frame.cursor);
  // Not <Static>, which keeps all that it has ever printed.
  onWriter(useStdout().write);
  // One <Text> for each line: Ink remembers every text that it measures, and most lines stay as they were.
  return frame.lines.map((line, y) => createElement(Text, { key: y }, line || " "));
}

export const element = (frame: Frame, onWriter: OnWriter): ReactElement => (
  <FrameView frame={frame} onWriter={onWriter} />
);

export const mount = (first: ReactElement, stdout: NodeJS.WriteStream): Instance =>
  render(first, { stdout, exitOnCtrlC: false, patchConsole: false, isScreenReaderEnabled: false, maxFps: 0 });
