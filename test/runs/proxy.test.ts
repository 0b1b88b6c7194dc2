import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { proxyFor } from "../../src/models/setup/proxy.ts";
import { createWorld } from "../support/world.ts";

/** Whatever host it is asked for, the strict provider answers. */
async function startProxy(provider) {
  const tunnels = [];
  const server = createServer().on("connect", ({ url, headers }, socket) => {
    tunnels.push({ url, authorization: headers["proxy-authorization"] });
    const onward = connect(Number(new URL(provider.url).port), "127.0.0.1");
    for (const end of [socket, onward]) end.on("error", () => {});
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(onward).pipe(socket);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { tunnels, host: `127.0.0.1:${server.address().port}`, [Symbol.dispose]: () => server.close() };
}

test("model requests go through the proxy, but not those to loopback", async () => {
  await using world = await createWorld();
  using proxy = await startProxy(world.provider);
  world.provider.respond("Done.");
  const env = { HTTP_PROXY: `http://me:p%40ss@${proxy.host}` };
  await world.json("run", "go", { env });
  expect(proxy.tunnels).toEqual([]);
  await world.json("run", "go", { env: { ...env, ANTHROPIC_BASE_URL: "http://models.invalid:81/anthropic" } });
  expect(proxy.tunnels).toEqual([{ url: "models.invalid:81", authorization: `Basic ${btoa("me:p@ss")}` }]);
});

test.each([
  ["https://api.example.com", {}, "secure"],
  ["http://api.example.com", {}, "plain"],
  ["https://api.example.com", { https_proxy: "lower" }, "lower"],
  ["https://api.example.com", { HTTPS_PROXY: "" }, undefined],
  ["https://api.example.com", { NO_PROXY: "other.org, Example.com" }, undefined],
  ["https://api.example.com", { no_proxy: "*.example.com:443" }, undefined],
  ["https://api.example.com", { NO_PROXY: "*" }, undefined],
  ["https://api.example.com", { NO_PROXY: "ample.com,example.com:80," }, "secure"],
  ["https://localhost:8000", {}, undefined],
  ["http://[::1]:8000", {}, undefined],
])("%s with %j has the proxy %s", (url, more, host) => {
  const env = { HTTPS_PROXY: "http://secure:3128", HTTP_PROXY: "plain:3128", ...more };
  expect(proxyFor(new URL(url), env)?.hostname).toBe(host);
});

test("a proxy of another kind is refused, without repeating its password", () => {
  expect(() => proxyFor(new URL("https://api.example.com"), { HTTPS_PROXY: "socks5://me:secret@proxy" })).toThrow(
    /^HTTPS_PROXY is not the address of an HTTP or HTTPS proxy\.$/,
  );
});
