// Writes the part of GitHub's OpenAPI description that the tests' stand-in is checked against. The package that has it
// unpacks to 416 MB, so it is no dependency. Run this from the root after you add an operation or change the version.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const source = "@octokit/openapi@24.0.0";
const operationIds = [
  "actions/download-job-logs-for-workflow-run",
  "actions/list-workflow-runs-for-repo",
  "checks/get",
  "checks/list-annotations",
  "checks/list-for-ref",
  "issues/list-comments",
  "pulls/create",
  "pulls/get",
  "pulls/list",
  "pulls/list-review-comments",
  "pulls/list-reviews",
  "pulls/update",
  "repos/get",
  "repos/get-branch",
  "repos/get-collaborator-permission-level",
  "repos/get-combined-status-for-ref",
];

function download(...files) {
  const folder = mkdtempSync(join(tmpdir(), "github-api-"));
  const archive = execFileSync("npm", ["pack", "--silent", source], { cwd: folder, encoding: "utf8" }).trim();
  execFileSync("tar", ["-xzf", archive, ...files], { cwd: folder });
  const texts = files.map((file) => readFileSync(join(folder, file), "utf8"));
  rmSync(folder, { recursive: true });
  return texts;
}

const [json, license] = download("package/generated/api.github.com.json", "package/LICENSE");
const description = JSON.parse(json);
const resolve = (part) =>
  part.$ref
    ? part.$ref
        .split("/")
        .slice(1)
        .reduce((at, key) => at[key], description)
    : part;
const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, each]) => [key, change(each)]));
const schemas = {};

/** A schema without its prose. The schemas that it refers to are added to `schemas`. */
function extract(schema) {
  if (schema?.$ref) {
    const name = schema.$ref.split("/").at(-1);
    schemas[name] ??= extract(resolve(schema));
    return { $ref: name };
  }
  if (typeof schema !== "object") return schema;
  const kept = Object.entries(schema).filter(([key]) => !/^(description|title|examples?|deprecated|x-.*)$/.test(key));
  return Object.fromEntries(
    kept.map(([key, value]) => {
      if (key === "properties") return [key, mapValues(value, extract)];
      if (/^(all|any|one)Of$/.test(key)) return [key, value.map(extract)];
      return [key, key === "items" || key === "additionalProperties" ? extract(value) : value];
    }),
  );
}

const bodyOf = (part) => extract(resolve(part).content?.["application/json"]?.schema) ?? null;
const operations = {};
for (const [path, methods] of Object.entries(description.paths)) {
  for (const [method, { operationId, parameters, requestBody, responses }] of Object.entries(methods)) {
    if (!operationIds.includes(operationId)) continue;
    operations[operationId] = {
      route: `${method.toUpperCase()} ${path}`,
      parameters: Object.fromEntries(parameters.map(resolve).map(({ name, schema }) => [name, extract(schema)])),
      body: requestBody && bodyOf(requestBody),
      responses: mapValues(responses, bodyOf),
    };
  }
}

/** A line for each entry keeps the file small, and a change to it readable. */
const lines = (object) => Object.entries(object).map(([key, each]) => `"${key}": ${JSON.stringify(each)}`);
const credit = { source: `GitHub's OpenAPI description, from ${source}, by scripts/extract-github-api.mjs`, license };
const [head, ...parts] = [credit, operations, schemas].map((object) => lines(object).join(",\n"));
writeFileSync(
  "test/support/forge/github/openapi.json",
  `{\n${head},\n"operations": {\n${parts[0]}\n},\n"schemas": {\n${parts[1]}\n}\n}\n`,
);
