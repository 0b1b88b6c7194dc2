import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { keepToken } from "../api/token.ts";
import { Button, ErrorNotice, Field, Input, PageTitle } from "../ui/index.ts";
import logo from "./logo.svg";
import css from "./sign-in.module.css";

const wrongToken = new Error("That is not this server's token.");

/** The server adds this when the link that opened the page was wrong. It must not stay in bookmarks or reloads. */
const cameByWrongLink = location.hash === "#wrong-token";
if (cameByWrongLink) history.replaceState(null, "", location.pathname + location.search);

export function SignIn() {
  const [text, setText] = useState("");

  const signIn = useMutation({
    async mutationFn() {
      const inLink = /[?&]token=([^&\s]+)/.exec(text)?.[1];
      const token = inLink ? decodeURIComponent(inLink) : text.trim();
      const { ok } = await fetch(`/?token=${encodeURIComponent(token)}`, { cache: "no-store" });
      if (!ok) throw wrongToken;
      keepToken(token);
      location.reload();
    },
    meta: { inline: true },
  });
  const error = signIn.isIdle && cameByWrongLink ? wrongToken : signIn.error;

  return (
    <main className={css.page}>
      <PageTitle>Sign in</PageTitle>
      <img src={logo} alt="" width={36} height={36} />
      <h1>Sign in to Offshoot</h1>
      <p>
        Open the link that <code>offshoot serve</code> printed when it started, or paste it here. Agents run commands on
        this server, so it lets nobody in without the token in that link.
      </p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          signIn.mutate();
        }}
      >
        <Field label="Link or token">
          <Input type="password" required autoFocus value={text} onChange={(event) => setText(event.target.value)} />
        </Field>
        {error && <ErrorNotice error={error} />}
        <Button type="submit" variant="primary" busy={signIn.isPending}>
          Sign in
        </Button>
      </form>
    </main>
  );
}
