import { printable } from "../../core/text/text.ts";
import { startWorker } from "../../library/worker.ts";
import type { Cli } from "../cli.ts";
import { outcomes } from "../print/outcome.ts";

export async function worker(
  cli: Cli,
  { concurrency, grace }: { concurrency?: number; grace?: number },
): Promise<void> {
  const { env, notify } = cli.options;
  const running = await startWorker({ env, onNotice: notify, concurrency, graceSeconds: grace });
  let signals = 0;
  const onSignal = () => {
    if (++signals > 2) process.exit(outcomes.stopped.exitCode);
    if (signals === 1) cli.notice("Finishing the steps in hand. A second signal cuts them short.");
    running.close().catch(() => {}); // `done` throws it.
  };
  process.on("SIGTERM", onSignal).on("SIGINT", onSignal);
  const { runnerId } = running;
  if (cli.json) cli.out.json({ runnerId }, { compact: true });
  else cli.out.line(`Runner ${runnerId} is taking runs from ${printable(env.OFFSHOOT_TEMPORAL_ADDRESS ?? "")}.`);
  await running.done;
}
