// A process that makes one call to Offshoot. With OFFSHOOT_CRASH_AT set, it is killed on the way.

import { useShells } from "../support/shells.ts";
import { call } from "./offshoot.ts";

const { world, request } = JSON.parse(process.argv[2]);
useShells(world.scratch);
void call(world, request, { isAlone: true }).then((outcome) =>
  process.stdout.write(JSON.stringify(outcome), () => process.exit()),
);
