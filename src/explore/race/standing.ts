// Who wins. A check speaks only for the files that it ran on, so this can change after the race has ended.
import { OffshootError } from "../../core/errors.ts";
import { loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { cachePerStore, type SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { currentSandbox } from "../../sessions/files/files-now.ts";
import { sandboxIdOf } from "../../sessions/find.ts";
import { workIn } from "../../sessions/work/saved-work.ts";
import type { EntrantRecord, RaceRecord } from "../../store/conversation/races.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";

/** A binary file has no lines, but nobody can review it, so it must not pass for a small change. */
const linesForBinary = 1000;

/** Of the entrants that changed something and passed, the fewest lines win, then the fewest files, then the first. */
export function winnerOf(entrants: readonly EntrantRecord[]): EntrantRecord | undefined {
  const sized = entrants.flatMap((entrant) => {
    const diff = entrant.verdict?.check?.passed && entrant.run?.diff;
    if (!diff || diff.files === 0) return [];
    const { files, additions, deletions, binaries = 0 } = diff;
    return [{ entrant, files, lines: additions + deletions + binaries * linesForBinary }];
  });
  return sized.sort((a, b) => a.lines - b.lines || a.files - b.files)[0]?.entrant;
}

/** The files that the entrant's result describes: those of its check, or with none, those that its run ended with. */
export const judgedCheckpointOf = ({ run, verdict }: EntrantRecord): string | undefined =>
  verdict && (verdict.checkpointId ?? run?.checkpointId);

/** By checkpoint, the git trees of its work. A page asks for a race again whenever anything changes. */
const workTrees = cachePerStore<string>(1024);

/**
 * Whether the entrant's work differs from what was judged. A commit, or a change to ignored files, is no difference.
 * With `scans`, edits by hand that no checkpoint has yet count too.
 */
export async function hasChangedSinceCheck(
  runtime: SandboxRuntime,
  { landing }: RaceRecord,
  [entrant, session]: readonly [EntrantRecord, SessionRecord],
  { scans }: { scans: boolean },
): Promise<boolean> {
  const judged = judgedCheckpointOf(entrant);
  if (!judged) return false;
  try {
    // What becomes of an entrant after it has landed is no part of the race.
    const landed = landing?.merged.sessionId === session.id ? landing.checkpointId : undefined;
    const sandbox = await (scans && !landed
      ? currentSandbox(runtime, session)
      : openSandbox(runtime, sandboxIdOf(session)));
    const treesOf = async (id: string) => {
      const known = workTrees(runtime).get(id);
      if (known) return known;
      const checkpoint = await loadCheckpoint(sandbox, id);
      const works = await Promise.all(sandbox.checkouts.map((checkout) => workIn(checkpoint, checkout)));
      const trees = works.map(({ tree }) => tree).join();
      workTrees(runtime).set(id, trees);
      return trees;
    };
    const now = landed ?? sandbox.record.checkpointId;
    return now !== judged && (await treesOf(now)) !== (await treesOf(judged));
  } catch (error) {
    // The race must still be shown if its repository is gone. Nothing can be merged then.
    if (error instanceof OffshootError) return false;
    throw error;
  }
}
