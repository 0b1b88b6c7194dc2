// The languages that the board and the chat highlight. Each grammar is a file of its own, loaded when it is needed.
import type { Syntax } from "refractor/core";

/** A grammar, and the file endings, file names and code fence tags that mean it besides its own name. */
export const grammars: Record<string, [load: () => Promise<{ default: Syntax }>, others?: string]> = {
  bash: [() => import("refractor/bash"), "sh shell zsh console"],
  c: [() => import("refractor/c"), "h"],
  cpp: [() => import("refractor/cpp"), "cc cxx hpp hh c++"],
  csharp: [() => import("refractor/csharp"), "cs"],
  css: [() => import("refractor/css")],
  dart: [() => import("refractor/dart")],
  diff: [() => import("refractor/diff"), "patch"],
  docker: [() => import("refractor/docker"), "dockerfile"],
  elixir: [() => import("refractor/elixir"), "ex exs"],
  go: [() => import("refractor/go")],
  graphql: [() => import("refractor/graphql"), "gql"],
  hcl: [() => import("refractor/hcl"), "tf"],
  ini: [() => import("refractor/ini"), "cfg"],
  java: [() => import("refractor/java")],
  json: [() => import("refractor/json"), "jsonc jsonl"],
  jsx: [() => import("refractor/jsx"), "js mjs cjs javascript"],
  kotlin: [() => import("refractor/kotlin"), "kt kts"],
  lua: [() => import("refractor/lua")],
  makefile: [() => import("refractor/makefile"), "mk"],
  markdown: [() => import("refractor/markdown"), "md mdx"],
  markup: [() => import("refractor/markup"), "html xml svg vue svelte"],
  php: [() => import("refractor/php")],
  python: [() => import("refractor/python"), "py pyi"],
  ruby: [() => import("refractor/ruby"), "rb gemfile"],
  rust: [() => import("refractor/rust"), "rs"],
  scala: [() => import("refractor/scala")],
  scss: [() => import("refractor/scss")],
  sql: [() => import("refractor/sql")],
  swift: [() => import("refractor/swift")],
  toml: [() => import("refractor/toml")],
  tsx: [() => import("refractor/tsx")],
  typescript: [() => import("refractor/typescript"), "ts mts cts"],
  yaml: [() => import("refractor/yaml"), "yml"],
  zig: [() => import("refractor/zig")],
};

const byName = new Map(
  Object.entries(grammars).flatMap(([language, [load, others]]) =>
    [language, ...(others?.split(" ") ?? [])].map((name) => [name, { language, load }] as const),
  ),
);

/** The grammar for a path, or for a code fence's tag. */
export const grammarOf = (pathOrTag: string) => byName.get(pathOrTag.split(/[./]/).at(-1)?.toLowerCase() ?? "");
