// With hundreds of replies streaming, each turn of the event loop would read them all, and all else would wait for that.

const maxTurnMs = 5;
const resumedInTurn = 8;

const waiting: (() => void)[] = [];
let turnEndsAt: number | undefined;

function beginTurn(): number {
  setImmediate(() => {
    turnEndsAt = waiting.length > 0 ? beginTurn() : undefined;
    for (const resume of waiting.splice(0, resumedInTurn)) resume();
  });
  return performance.now() + maxTurnMs;
}

/** Await it between a stream's parts. Once this turn of the event loop has run long, streams queue for later ones. */
export function giveWay(): Promise<void> | undefined {
  turnEndsAt ??= beginTurn();
  if (waiting.length === 0 && performance.now() < turnEndsAt) return undefined;
  return new Promise((resume) => waiting.push(resume));
}
