import type { Session } from "offshoot/client";
import { Notice } from "../ui/index.ts";

/** Says which of the page's controls work while the session is open in its agent's own terminal. */
export function TerminalNotice({ session: { status } }: { session: Session }) {
  return (
    <Notice>
      <strong>Live from the agent's own terminal.</strong> Write, answer, stop, compact and change the model there.{" "}
      {status === "running"
        ? "You can fork here; a merge or a rewind must wait for the end of this turn."
        : "You can fork, review and merge here."}
    </Notice>
  );
}
