import { useEffect, useState } from "react";
import { api, wordsOf } from "./api.ts";

/** Loads the app again whenever `revision` changes. */
export function Preview({ id, revision }: { id: string; revision?: string }) {
  const [shown, setShown] = useState<{ url?: string; key?: number; problem?: string }>({});

  useEffect(() => {
    if (revision === undefined) return;
    api<{ url: string }>("POST", `/${id}/preview`).then(
      ({ url }) => setShown({ url, key: performance.now() }),
      (error) => setShown({ problem: `There is no preview. ${wordsOf(error)}` }),
    );
  }, [id, revision]);

  return (
    <section className="preview" aria-label="Preview">
      {shown.url ? (
        <iframe
          key={shown.key}
          title="Your app"
          src={shown.url}
          sandbox="allow-scripts allow-forms allow-same-origin"
        />
      ) : (
        <p>{shown.problem ?? "Starting the preview…"}</p>
      )}
    </section>
  );
}
