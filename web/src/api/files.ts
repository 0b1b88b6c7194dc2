// An `img` or a link cannot send the token, so files are fetched, and then shown or saved from memory.
import { useMutation } from "@tanstack/react-query";
import { useEffect, useState } from "react";

/** An object URL has the board's origin, so it is never given a type that a browser would run, such as HTML or SVG. */
export const isPicture = (type: string) => /^image\/(png|jpeg|gif|webp)$/.test(type);

const urlOf = (file: Blob) =>
  URL.createObjectURL(isPicture(file.type) ? file : new Blob([file], { type: "application/octet-stream" }));

/** The URL works while the component shows this file. */
export function useFileUrl(file: Blob | undefined): string | undefined {
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = file && urlOf(file);
    setUrl(made);
    return () => void (made && URL.revokeObjectURL(made));
  }, [file]);
  return url;
}

/** A browser reads the URL some time after the click, and does not say when. */
const savingMs = 60_000;

export const useDownload = () =>
  useMutation({
    async mutationFn({ name, read }: { name: string; read: () => Promise<Blob> }) {
      const href = urlOf(await read());
      Object.assign(document.createElement("a"), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), savingMs);
    },
  });
