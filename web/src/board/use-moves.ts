import { notifyManager } from "@tanstack/react-query";
import { useState } from "react";
import { toastWarnings } from "../api/board.ts";
import { client } from "../api/client.ts";
import { refreshLive } from "../api/queries.ts";
import { toastError } from "../ui/index.ts";
import { type Column, locate, type Move, withMove } from "./columns.ts";

/** Shows each move at once, until the server's own list has it. A move that is refused is undone. */
export function useMoves(stored: Column[]): [Column[], (move: Move) => Promise<void>] {
  const [pending, setPending] = useState<Move[]>([]);
  const columns = pending.reduce(withMove, stored);

  async function commit(move: Move) {
    const [from, to] = [locate(columns, move.taskId), locate(withMove(columns, move), move.taskId)];
    if (!to || (from?.column === to.column && from.row === to.row)) return;
    setPending((moves) => [...moves, move]);
    const fields = { workflow_step_id: move.stepId, position: to.row };
    await client.tasks.update(move.taskId, fields).then(toastWarnings, toastError);
    await refreshLive();
    // Views get the new list in a later tick. If the move were dropped sooner, the card would jump back until then.
    notifyManager.schedule(() => setPending((moves) => moves.filter((other) => other !== move)));
  }

  return [columns, commit];
}
