// The stand-in's HTTP: tokens, pages, ETags, redirects and faults. A request that GitHub's description does not allow,
// or an answer that it does not, is added to `state.violations`.
import { hash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { answerFor, parseRequest } from "./openapi.ts";
import { Refused } from "./operations.ts";

export async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

const json = { "content-type": "application/json; charset=utf-8" };

export function apiHandler(state, operations) {
  function perform(request, url, body) {
    const { headers, method } = request;
    if (!headers["user-agent"] || headers["x-github-api-version"] !== "2022-11-28" || !/json/.test(headers.accept))
      throw new Error("a required header is missing");
    if (!url.pathname.startsWith("/api/v3/")) throw new Error("not in the API");
    const path = url.pathname.replace("/api/v3", "").replace("/repositories/1", `/repos/${state.owner}/${state.name}`);
    const { id, parameters } = parseRequest(method, path, url.searchParams, body);
    const {
      status = 200,
      headers: own,
      items,
      wrap = (page) => page,
      fields,
    } = decide(request, url, id, parameters, body);
    const { page, link } = items ? pageOf(items, url, parameters) : {};
    const given = page
      ? wrap(page)
      : status >= 300
        ? { ...fields, documentation_url: "https://example.invalid/" }
        : fields;
    return { status, headers: { ...json, ...own, ...(link && { link }) }, body: answerFor(id, status, given) };
  }

  function decide({ method, headers }, url, id, parameters, body) {
    const name = `${parameters.owner}/${parameters.repo}`.toLowerCase();
    const refusal = (status, message, more?) => ({ status, fields: { message }, headers: more });
    if (![`token ${state.token}`, `Bearer ${state.token}`].includes(headers.authorization))
      return refusal(401, "Bad credentials");
    if (Date.now() < state.limit?.until) return refusal(403, state.limit.message, state.limit.headers());
    if (state.formerNames.includes(name)) {
      const location = url.href.replace(/\/repos\/[^/]+\/[^/?]+/, "/repositories/1");
      return refusal(method === "GET" ? 301 : 307, "Moved Permanently", { location });
    }
    if (name !== `${state.owner}/${state.name}`) return refusal(404, "Not Found");
    try {
      return operations[id](parameters, body);
    } catch (error) {
      if (error instanceof Refused) return error.answer;
      throw error;
    }
  }

  function answer(request, url, body) {
    try {
      const result = perform(request, url, body);
      if (request.method !== "GET" || result.status !== 200) return result;
      const etag = `W/"${hash("sha1", JSON.stringify(result.body))}"`;
      if (request.headers["if-none-match"] === etag) return { status: 304, headers: { etag } };
      return { ...result, headers: { ...result.headers, etag } };
    } catch (error) {
      state.violations.push(`${request.method} ${url.pathname}: ${error.message}`);
      return { status: 400, headers: json, body: { message: error.message } };
    }
  }

  return async (request, response) => {
    const url = new URL(request.url, state.url);
    const sent = await text(request).catch(() => "");
    const record = { method: request.method, path: request.url, headers: request.headers, status: undefined };
    state.requests.push(Object.assign(record, { body: sent ? JSON.parse(sent) : undefined }));
    const injected = state.faults.find(({ on, times }) => times > 0 && on.test(`${request.method} ${request.url}`));
    if (injected) injected.times--;
    const fault = injected?.fault;

    if (fault === "hang") return;
    if (fault === "reset") return request.socket.destroy();
    const { status, headers, body } = fault?.status ? fault : answer(request, url, record.body);
    record.status = status;
    if (fault === "lose answer") return request.socket.destroy();
    const payload = typeof body === "string" ? body : JSON.stringify(body);
    response.writeHead(status, { ...headers, ...fault?.headers });
    if (fault === "hang in body") response.write(payload.slice(0, 10));
    else response.end(payload);
  };
}

function pageOf(items, url, { page = 1, per_page = 30 }) {
  const size = Math.min(per_page, 100);
  const next = new URL(url);
  next.searchParams.set("page", page + 1);
  return {
    page: items.slice((page - 1) * size, page * size),
    link: page * size < items.length && `<${next}>; rel="next"`,
  };
}
