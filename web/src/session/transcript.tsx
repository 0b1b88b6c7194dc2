import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown } from "lucide-react";
import {
  type KeyboardEvent,
  type MouseEvent,
  type Ref,
  useCallback,
  useImperativeHandle,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";
import { Button } from "../ui/index.ts";
import { useActions } from "./actions.ts";
import { type Conversation, lastSeq } from "./conversation.ts";
import { MessageView } from "./message.tsx";
import { hasEntry, type Message, messagesOf } from "./messages.ts";
import css from "./session.module.css";
import { Tail } from "./tail.tsx";

export interface TranscriptHandle {
  showEnd(): void;
}

interface TranscriptProps {
  conversation: Conversation;
  /** The transcript is of an earlier attempt, so what the session is doing now does not follow from it. */
  isPast: boolean;
  ref: Ref<TranscriptHandle>;
}

/** A reader who is no further than this from the end is following it. */
const nearEnd = 24;

function estimate(message: Message | undefined): number {
  if (!message) return 0;
  const { kind, text } = message.entry;
  const prose = text ? 22 * Math.ceil(text.length / 80) + 10 : 0;
  if (kind === "user") return 60 + Math.min(prose, 420);
  return kind === "assistant" ? prose + (28 * message.calls.length || 32) : 28;
}

/** Draws only the messages near the screen, and stays at the end as that grows, until the reader scrolls up. */
export function Transcript({ conversation, isPast, ref }: TranscriptProps) {
  const { session, entries, live } = conversation;
  const messages = useMemo(() => messagesOf(entries), [entries]);
  const nextSeq = lastSeq(conversation) + 1;
  const scroller = useRef<HTMLDivElement>(null);
  // What the reader unfolds must open downwards, even at the end, or the line that they clicked would fly off.
  const [isUnfolding, setUnfolding] = useState(false);
  function onClickCapture({ target }: MouseEvent) {
    if (!(target instanceof Element && target.closest("[aria-expanded]"))) return;
    setUnfolding(true);
    requestAnimationFrame(() => requestAnimationFrame(() => setUnfolding(false)));
  }
  const list = useVirtualizer({
    count: messages.length + 1,
    getScrollElement: () => scroller.current,
    // Rows are keyed by seq, so that a reply keeps its place and its height when it is stored.
    getItemKey: useCallback((index: number) => messages[index]?.entry.seq ?? nextSeq, [messages, nextSeq]),
    estimateSize: (index) => estimate(messages[index]),
    overscan: 6,
    paddingStart: 8,
    paddingEnd: 16,
    anchorTo: isUnfolding ? "start" : "end",
    followOnAppend: true,
    scrollEndThreshold: nearEnd,
  });
  // The browser's own jump is animated, and is cut short when rows on the way turn out taller than was guessed.
  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Home") list.scrollToOffset(0);
    else if (event.key === "End") list.scrollToEnd();
    else return;
    event.preventDefault();
  }
  useImperativeHandle(ref, () => ({ showEnd: () => list.scrollToEnd() }));

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element) return undefined;
    list.scrollToEnd();
    // A question, or a composer that grows, takes room from below and would cover the end.
    let height = element.clientHeight;
    const observer = new ResizeObserver(() => {
      if (element.scrollHeight - element.scrollTop - height <= nearEnd) list.scrollToEnd();
      height = element.clientHeight;
    });
    observer.observe(element);
    return () => observer.disconnect();
  }, [list]);

  // The index of a linked step changes while earlier pages arrive.
  const { step } = useActions();
  const linked = useMemo(() => messages.findIndex((message) => hasEntry(message, step)), [messages, step]);
  useLayoutEffect(() => {
    if (linked >= 0) list.scrollToIndex(linked, { align: "center" });
  }, [list, linked]);

  const lastReply = messages.findLast(({ entry }) => entry.kind === "assistant");
  const isInCall = lastReply?.calls.some(({ result }, index) => !result && index in live.outputs) ?? false;
  const questionId = session.pending_elicitations[0]?.elicitation_id;
  const items = list.getVirtualItems();
  const isFar = list.getTotalSize() - (list.scrollOffset ?? 0) - (list.scrollRect?.height ?? 0) > 10 * nearEnd;

  return (
    <div className={css.transcript}>
      <section
        ref={scroller}
        aria-label="Conversation"
        aria-busy={(entries[0]?.seq ?? 1) > 1}
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        onClickCapture={onClickCapture}
        onKeyDown={onKeyDown}
      >
        <div className={css.column} style={{ height: list.getTotalSize() }}>
          {items.map(({ index, key, start }) => {
            const message = messages[index];
            return (
              <div key={key} ref={list.measureElement} data-index={index} style={{ top: start }}>
                {!message ? (
                  !isPast && <Tail conversation={conversation} isInCall={isInCall} />
                ) : message === lastReply ? (
                  <MessageView message={message} outputs={live.outputs} questionId={questionId} />
                ) : (
                  <MessageView message={message} />
                )}
              </div>
            );
          })}
        </div>
      </section>
      {isFar && (
        <Button icon={ArrowDown} size="sm" className={css.toEnd} onClick={() => list.scrollToEnd()}>
          Go to the end
        </Button>
      )}
    </div>
  );
}
