import { spawnSync } from "node:child_process";

/** Answers with `page` as it was when the server started, and an id that tells one start from another. */
export const server = `
const page = require("node:fs").readFileSync("page", "utf8");
const id = Math.random();
const [port = process.env.PORT, host = process.env.HOST] = process.argv.slice(2);
const listener = require("node:http").createServer((request, response) => {
  console.log("asked for " + request.url);
  if (request.url === "/exit") process.exit(3);
  if (request.url === "/write") require("node:fs").appendFileSync("data.db", "row\\n");
  response.setHeader("connection", "close").end(JSON.stringify({ page, id }));
});
listener.listen(Number(port), host, () => console.log("listening on " + listener.address().port));
`;

export const files = { "server.cjs": server, page: "one", ".gitignore": "data.db\n" };
export const web = { name: "web", command: "node server.cjs" };

export const ask = async ({ url }, path = "/") => (await fetch(url + path)).json();

export const isUp = (service) =>
  ask(service).then(
    () => true,
    () => false,
  );

const listenOnIpv6 = 'require("node:net").createServer().listen(0, "::1", process.exit)';
export const hasIpv6 = () => spawnSync(process.execPath, ["-e", listenOnIpv6]).status === 0;
