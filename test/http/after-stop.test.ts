import { expect, test, vi } from "vitest";
import { sessionResource } from "../../src/store/coordination/resources.ts";
import { hang } from "../support/provider/index.ts";
import { until } from "../support/world.ts";
import { sharedServer } from "./support.ts";

const { server, provider, sessions, turn } = await sharedServer();

test("a rewind waits for a lease that is held just after a stop, and for no other", async () => {
  const { id } = await sessions.create();
  const { leases } = server.scope.runtime.store;
  const hold = () => until(() => leases.tryAcquire(sessionResource(id)));
  await turn(id, "First");
  {
    await using _ = await hold();
    await expect(sessions.rewind(id, { to: 1 })).rejects.toMatchObject({ status: 409 });
  }

  provider.reply(hang("At work"));
  await sessions.prompt(id, "Second");
  await until(() => provider.requests.length === 2);
  await sessions.stop(id);
  const lease = await hold();
  // The lease is given up only once the rewind has looked at it several times.
  using looks = vi.spyOn(leases, "holderOf");
  const rewinding = sessions.rewind(id, { to: 2 });
  await Promise.race([rewinding, until(() => looks.mock.calls.length > 5)]);
  await lease[Symbol.asyncDispose]();
  expect(await rewinding).toMatchObject({ seq: 2 });
});
