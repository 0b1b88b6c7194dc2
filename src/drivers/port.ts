// The loop's port, which passes each request on to the session's driver.
import type { DriverPort, StepContext } from "../loop/context.ts";
import { takeCallerTurn } from "./caller/turn.ts";
import { agentDriverOf, driverOf, isAttached } from "./driver.ts";
import { leaveMessageForClient, resolveClientCall } from "./mcp/call.ts";
import { EarlyReply } from "./model/early-reply.ts";
import { takeModelTurn } from "./model/turn.ts";
import { recoverRecording } from "./terminal/recover.ts";

const runDriverOf = ({ runtime, journal }: StepContext) => agentDriverOf(runtime, journal.session.settings.agent);

export function openDriver({ mayAskEarly }: { mayAskEarly: () => boolean }): DriverPort {
  const earlyReply = new EarlyReply();
  return {
    catchUp: recoverRecording,

    async leaveMessage(context, row): Promise<boolean> {
      if (!isAttached(await driverOf(context.runtime, context.journal.session))) return false;
      await leaveMessageForClient(context, row);
      return true;
    },

    takeTurn(context): Promise<void> {
      const driver = runDriverOf(context);
      switch (driver.kind) {
        case "model":
          return takeModelTurn(context, earlyReply);
        case "acp":
          return import("./acp/turn.ts").then(({ takeAcpTurn }) => takeAcpTurn(context, driver.program));
        case "caller":
          return takeCallerTurn(context, driver.reply);
      }
    },

    // A call can outlive the driver that made it, so this goes by what is stored with its reply.
    async resolveCall(context, open) {
      switch (open.origin) {
        case "requested":
          return { agent: (await context.config()).agent, input: open.call.input };
        case "client":
          return resolveClientCall(context, open);
        case "recorded":
          return undefined;
      }
    },

    duringCheckpoint: (context, sandbox, result) =>
      mayAskEarly() && runDriverOf(context).kind === "model"
        ? earlyReply.duringCheckpoint(context, sandbox, result)
        : undefined,
    discardEarlyTurn: (context) => earlyReply.discard(context),
    [Symbol.dispose]: () => earlyReply[Symbol.dispose](),
  };
}
