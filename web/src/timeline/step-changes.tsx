import { memo, type ReactNode, useMemo } from "react";
import { client } from "../api/client.ts";
import { DiffView } from "../changes/diff-view.tsx";
import { parsePatch } from "../changes/patch.ts";
import { Notice } from "../ui/index.ts";
import type { Compared } from "./queries.ts";
import css from "./timeline.module.css";

interface StepChangesProps {
  sessionId: string;
  compared: Compared;
  onOpen: (path: string) => void;
  /** Shown if there is no patch. */
  children: ReactNode;
}

const maxNamed = 100;

export function StepChanges({ sessionId, compared, onOpen, children }: StepChangesProps) {
  const { files, patch, changed_local, skipped, from, to } = compared;
  // A binary file is named with the rest, where it can be opened: it may be an image.
  const { binaries, texts } = useMemo(() => {
    const all = parsePatch(patch);
    return {
      binaries: all.filter(({ binary }) => binary),
      texts: all.flatMap(({ binary, path }) => (binary ? [] : path)),
    };
  }, [patch]);
  const named = [
    ...binaries.map(({ path, status }) => ({ path, why: `${status}; binary` })),
    ...files.flatMap(({ path, status, omitted }) => (omitted ? { path, why: `${status}; ${omitted}` } : [])),
    ...skipped.map(({ path, reason }) => ({ path, why: `not kept: ${reason}` })),
    ...changed_local.map((path) => ({ path, why: "ignored by git" })),
  ];
  return (
    <>
      {named.length > 0 && (
        <Notice className={css.banner}>
          Changed, with no diff to show:
          <ul className={css.named}>
            {named.slice(0, maxNamed).map(({ path, why }) => (
              <li key={`${path} ${why}`}>
                <button type="button" onClick={() => onOpen(path)}>
                  <code>{path}</code>
                </button>
                <span>{why}</span>
              </li>
            ))}
            {named.length > maxNamed && <li>and {(named.length - maxNamed).toLocaleString("en")} more</li>}
          </ul>
        </Notice>
      )}
      {texts.length > 0 ? (
        <Patch key={`${from?.id} ${to.id}`} sessionId={sessionId} at={to.id} patch={patch} only={texts} />
      ) : (
        children
      )}
    </>
  );
}

/** The last step's patch stays on the screen while the next is read, and is not drawn again meanwhile. */
const Patch = memo(function Patch({ sessionId, at, ...diff }: PatchProps) {
  return <DiffView {...diff} read={(path) => client.sessions.file(sessionId, { path, at })} />;
});

type PatchProps = { sessionId: string; at: string; patch: string; only: readonly string[] };

export const isUnchanged = ({ files, changed_local, skipped }: Compared): boolean =>
  files.length + changed_local.length + skipped.length === 0;

/** `files` has both names of a renamed file. */
export const countOf = ({ files, patch, changed_local }: Compared): number =>
  files.length - (patch.match(/\nrename from /g)?.length ?? 0) + changed_local.length;
