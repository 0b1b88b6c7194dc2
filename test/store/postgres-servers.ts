// Real servers for the tests of how we connect: PostgreSQL with TLS, and PgBouncer in front of it.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

const versions = existsSync("/usr/lib/postgresql") ? readdirSync("/usr/lib/postgresql") : [];
const bin = versions.map((each) => `/usr/lib/postgresql/${each}/bin`).findLast((path) => existsSync(`${path}/initdb`));
const pgbouncer = "/usr/sbin/pgbouncer";

export const hasServers = bin !== undefined && existsSync(pgbouncer) && spawnSync("openssl", ["version"]).status === 0;

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** The server's certificate is for `localhost`. The user `secure` must use TLS, and `certified` its certificate. */
export async function startServers() {
  const folder = mkdtempSync(join(tmpdir(), "offshoot-pg-"));
  chmodSync(folder, 0o777);
  // Neither server runs as root.
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"]));
  const options = { cwd: folder, ...(process.getuid() === 0 && { uid: id("-u"), gid: id("-g") }) };
  const run = (program, args, input?) => execFileSync(program, args.split(" "), { ...options, input, stdio: "pipe" });

  const certify = (name, subject, more = "") =>
    run(
      "openssl",
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key -out ${name}.crt -subj /CN=${subject}${more}`,
    );
  certify("root", "root");
  certify("other", "other");
  certify("server", "localhost", " -CA root.crt -CAkey root.key -addext subjectAltName=DNS:localhost");
  certify("client", "certified", " -CA root.crt -CAkey root.key");

  run(`${bin}/initdb`, "--pgdata data --username offshoot --auth trust --encoding UTF8 --no-locale --no-sync");
  run(
    `${bin}/postgres`,
    "--single -F -D data postgres",
    "create user secure superuser;\ncreate user certified superuser;\n",
  );
  const rules = ["local all all trust", "host all offshoot all trust", "hostssl all secure all trust"];
  writeFileSync(join(folder, "data/pg_hba.conf"), [...rules, "hostssl all certified all cert", ""].join("\n"));

  const children = [];
  async function start(program, args, ready) {
    const child = spawn(program, args, { ...options, stdio: ["ignore", "ignore", "pipe"] });
    children.push({ child, exited: once(child, "exit") });
    let log = "";
    await new Promise((resolve, reject) => {
      child.stderr.on("data", (chunk) => {
        log += chunk;
        if (log.includes(ready)) resolve(undefined);
      });
      child.on("exit", () => reject(new Error(log)));
    });
  }

  const port = await freePort();
  const files = ["cert_file=../server.crt", "key_file=../server.key", "ca_file=../root.crt"].map(
    (each) => `--ssl_${each}`,
  );
  const place = ["-D", "data", "-F", "-h", "127.0.0.1", "-p", `${port}`, "-k", folder];
  await start(`${bin}/postgres`, [...place, "--ssl=on", ...files], "ready to accept connections");

  const pooledPort = await freePort();
  writeFileSync(
    join(folder, "pgbouncer.ini"),
    `[databases]\npostgres = host=127.0.0.1 port=${port} user=offshoot
shared = host=127.0.0.1 port=${port} user=offshoot dbname=postgres pool_mode=transaction\n[pgbouncer]\nlisten_addr = 127.0.0.1
listen_port = ${pooledPort}\nunix_socket_dir =\nauth_type = any\npool_mode = session\n`,
  );
  await start(pgbouncer, ["pgbouncer.ini"], "process up");

  return {
    ...{ folder, port, pooledPort },
    async stop() {
      for (const { child, exited } of children.reverse()) {
        child.kill("SIGQUIT");
        await exited;
      }
      rmSync(folder, { recursive: true });
    },
  };
}
