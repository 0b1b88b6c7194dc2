// Every line names the write that made it, so its author is known whatever happens to it afterwards.
// BLAME_SEEDS=0-99 runs more sequences than the few below.
import fc from "fast-check";
import { expect, test } from "vitest";
import { benchWithRemote } from "../pull-requests/bench.ts";
import { authorsIn, withBlame } from "./bench.ts";

const [first, last = first] = process.env.BLAME_SEEDS?.split("-").map(Number) ?? [];
/** These three have a fork, a rewind, renames, a local squash, and a squash and a rebase on the forge. */
const usual = [2, 5, 6];
const seeds = first === undefined ? usual : Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** Each write has a slot of its own, so no two conflict. The braces and blank lines there are nobody's. */
const slots = Array.from({ length: 60 }, (_, slot) => `slot ${slot}\n}\n\nafter ${slot}\n`).join("");

async function createGame(seed) {
  const bench = withBlame(await benchWithRemote({ files: { "src/0.txt": slots, other: slots } }));
  const numbers = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 500 });
  const pick = (choices) => choices[numbers.pop() % choices.length];
  const [authors, log] = [new Map(), []];
  let [writes, names] = [0, 0];

  const game = {
    bench,
    pick,
    log,
    session: "",
    newName: () => `s${++names}`,
    rename: () => `git mv src/* src/${++names}.txt`,

    /** A command that adds lines, of which the two in the middle are in the file many times. */
    write() {
      const id = writes++;
      return { id, command: `sed -i 's/^slot ${id}$/&\\nstart ${id}\\n}\\n\\nend ${id}\\nnote ${id}/' src/*` };
    },

    /** Only steps write to `other`, so a merge with the user's commits leaves that file as it is. */
    async step(session = game.session, after = "") {
      const { id, command } = game.write();
      authors.set(id, (await bench.steps(session, `${command} other${after}`))[0]);
    },

    userCommits: () => bench.sh(`${game.write().command}; git commit -qam Theirs`),

    async check(session?) {
      const folder = session ? await bench.path(session) : bench.repo;
      const files = [bench.sh("ls src/*", folder), "other"];
      const found = (await Promise.all(files.map((file) => bench.blame(file, session)))).flatMap(authorsIn);
      let id: number | undefined;
      const expected = found.map(([text]) => {
        if (/^(start|note) /.test(text)) id = Number(text.split(" ")[1]);
        const author = authors.get(id) ?? null;
        if (/^(end|note) /.test(text)) id = undefined;
        return [text, author];
      });
      expect(found, log.join(", ")).toEqual(expected);
    },
  };
  return game;
}

/** What happens in any session. */
const inAnySession = {
  step: (game) => game.step(),
  stepAndCommit: (game) => game.step(game.session, "; git commit -qam Own"),
  deleteLine: ({ bench, session }) => bench.run(session, "sed -i '0,/^note /{/^note /d}' src/*"),
  byHand: async ({ bench, session, write }) => bench.sh(write().command, await bench.path(session)),
  rename: ({ bench, session, rename }) => bench.run(session, rename()),
  async stash(game) {
    await game.step();
    await game.bench.run(game.session, "git stash -q", "git stash pop -q --index");
  },
  async rewind(game) {
    const { bench, session } = game;
    const seq = await bench.run(session, "true");
    await game.step();
    await bench.rewind(session, { at: seq });
  },
};

const inOwnFolder = {
  ...inAnySession,
  async userCommits(game) {
    game.userCommits();
    await game.step();
  },
};

const inSandbox = {
  ...inAnySession,
  async fork(game) {
    const source = game.session;
    game.session = game.newName();
    await game.bench.fork(source, game.session);
    await game.step();
  },
  async sync(game) {
    game.userCommits();
    await game.bench.sync(game.session);
  },
  async syncAnotherSession(game) {
    const other = game.newName();
    await game.bench.create(other);
    await game.step(other);
    await game.bench.merge(other, { squash: game.pick([true, false]) });
    await game.bench.sync(game.session);
  },
  async pull(game) {
    game.userCommits();
    const how = game.pick(["--rebase", "--no-rebase --no-edit"]);
    await game.step(game.session, `; git commit -qam Own; git pull -q ${how} ${game.bench.repo} main`);
  },
};

const afterCommit =
  (script) =>
  async ({ bench, session }) => {
    await bench.commitWork(session);
    bench.sh(script(`session/${session}`));
  };

/** The forge is another clone, with another user, and we learn of its commits only by pulling them. */
const onForge =
  (script) =>
  async ({ bench, session, pick, write }) => {
    bench.git("push", "-qf", "origin", "main");
    const { branch } = await bench.push(session);
    const review = pick(["true", `${write().command}; git commit -qam Reviewed`]);
    bench.sh(`git clone -qb main ${bench.remote} ../forge
      (cd ../forge; git config user.email forge@localhost; git switch -qc pr origin/${branch}; ${review}; ${script})
      git pull -q --ff-only ../forge main; rm -rf ../forge`);
  };

const landings = {
  merge: ({ bench, session }) => bench.merge(session),
  squash: ({ bench, session }) => bench.merge(session, { squash: true }),
  async staged(game) {
    await game.bench.merge(game.session, { commit: false });
    await game.check();
    game.userCommits();
  },
  gitMerge: afterCommit((branch) => `git merge -q --no-edit ${branch}`),
  gitSquash: afterCommit((branch) => `git merge -q --squash ${branch}; git commit -qm Squashed --date=2001-01-01`),
  forgeSquash: onForge("git switch -q main; git merge -q --squash pr; git commit -qm Squashed"),
  forgeRebase: onForge("git rebase -qf main; git branch -f main"),
};

const afterwards = {
  nothing() {},
  amend: ({ bench, write }) => bench.sh(`${write().command}; git commit -qa --amend -m Amended`),
  rename: ({ bench, rename }) => bench.sh(`${rename()}; git commit -qm Renamed`),
  rebase: ({ bench, write, start }) =>
    bench.sh(`git switch -qc upstream ${start}; ${write().command}; git commit -qam Upstream
      git rebase -q upstream main; git branch -qD upstream`),
};

async function play(game, moves) {
  const name = game.pick(Object.keys(moves));
  game.log.push(name);
  await moves[name](game);
}

test.each(seeds)("every line has its author, in sequence %i", async (seed) => {
  const game = await createGame(seed);
  await using bench = game.bench;
  for (let round = 0; round < 2; round++) {
    const here = game.pick([true, false, false]);
    Object.assign(game, { session: game.newName(), start: bench.git("rev-parse", "HEAD") });
    game.log.push(`${game.session}${here ? " here" : ""}`);
    await bench.create(game.session, { here });
    await game.step();
    for (let count = 0; count < 3; count++) await play(game, here ? inOwnFolder : inSandbox);
    await game.check(game.session);

    if (here) await game.check();
    if (here || game.pick([true, false])) game.userCommits();
    if (!here) await play(game, landings);
    await play(game, afterwards);
    await game.check();
  }
});
