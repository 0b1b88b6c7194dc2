import { createDatabase, dialects } from "../support/stores.ts";
import { createWorld } from "../support/world.ts";
import { describeEngine } from "./engine-contract.ts";

for (const dialect of dialects) {
  describeEngine(`local ${dialect}`, async () => {
    const database = await createDatabase(dialect);
    const world = await createWorld({ git: false, env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    return {
      ...world,
      async [Symbol.asyncDispose]() {
        await world[Symbol.asyncDispose]();
        await database[Symbol.asyncDispose]();
      },
    };
  });
}
