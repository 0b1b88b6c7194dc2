// A bench whose blames are read as the author of each line.
import { blameInCheckout } from "../../src/explore/blame/in-checkout.ts";
import { blameInSession } from "../../src/explore/blame/in-session.ts";
import { findSession } from "../../src/sessions/find.ts";
import { createBench } from "../files/bench.ts";

/** `name#seq` for each line, or null. */
export const authorsIn = ({ lines }) =>
  lines.map(({ text, step }) => [text, step ? `${step.sessionName}#${step.seq}` : null]);

export const createBlameBench = async (options?) => withBlame(await createBench(options));

export function withBlame(bench) {
  const blame = (file, session?, range?) =>
    bench.open(async (runtime) =>
      session
        ? blameInSession(runtime, await findSession(runtime, session), file, range)
        : blameInCheckout(runtime, file, range),
    );
  return Object.assign(bench, {
    blame,

    /** The lines that a step wrote, each with its author. */
    written: async (file, session?) =>
      Object.fromEntries(authorsIn(await blame(file, session)).filter(([, author]) => author)),

    /** One run of these calls. Gives the author that each call is. */
    async steps(name, ...calls) {
      const last = await bench.run(name, ...calls);
      return calls.map((_, index) => `${name}#${last - 2 * (calls.length - index) + 1}`);
    },
  });
}
