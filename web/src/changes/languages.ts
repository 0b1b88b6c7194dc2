import { useEffect, useReducer } from "react";
import { refractor } from "refractor/core";
import { grammarOf } from "../../../src/highlight/grammars.ts";

/** The language of a path or a code fence's tag, once its grammar has arrived. Until then the text is shown plain. */
export function useLanguage(pathOrTag: string | undefined): string | undefined {
  const [, arrived] = useReducer((count: number) => count + 1, 0);
  const found = grammarOf(pathOrTag ?? "");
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
