// The languages that are highlighted. Each grammar is a file of its own, fetched when it is first needed.
import { useEffect, useReducer } from "react";
import { refractor, type Syntax } from "refractor/core";

/** A grammar, and the file endings, file names and code fence tags that mean it besides its own name. */
const grammars: Record<string, [load: () => Promise<{ default: Syntax }>, others?: string]> = {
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

const languages = new Map(
  Object.entries(grammars).flatMap(([language, [load, others]]) =>
    [language, ...(others?.split(" ") ?? [])].map((name) => [name, { language, load }] as const),
  ),
);

/** The language of a path or a code fence's tag, once its grammar has arrived. Until then the text is shown plain. */
export function useLanguage(pathOrTag: string | undefined): string | undefined {
  const [, arrived] = useReducer((count: number) => count + 1, 0);
  const found = languages.get(pathOrTag?.split(/[./]/).at(-1)?.toLowerCase() ?? "");
  const isReady = found && refractor.registered(found.language);
  useEffect(() => {
    if (isReady) return;
    found?.load().then(
      (grammar) => {
        refractor.register(grammar.default);
        arrived();
      },
      () => {}, // Offline, plain text will do.
    );
  }, [found, isReady]);
  return isReady ? found.language : undefined;
}
