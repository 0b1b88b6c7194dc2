/**
 * Turns a function that answers many questions at once into one that answers one. The questions that are asked in one
 * turn of the event loop go together, and each is asked only once. `load` gives the answers in the questions' order.
 */
export function batched<Question, Answer>(
  keyOf: (question: Question) => string,
  load: (questions: readonly Question[]) => Promise<readonly Answer[]>,
): (question: Question) => Promise<Answer> {
  const answers = new Map<string, Promise<Answer>>();
  let next: { questions: Question[]; loaded: Promise<readonly Answer[]> } | undefined;

  function startBatch() {
    const questions: Question[] = [];
    const loaded = new Promise((resolve) => setImmediate(resolve)).then(() => {
      next = undefined;
      return load(questions);
    });
    return { questions, loaded };
  }

  return (question) => {
    const key = keyOf(question);
    const known = answers.get(key);
    if (known) return known;
    next ??= startBatch();
    const index = next.questions.push(question) - 1;
    const answer = next.loaded.then((all) => all[index] as Answer);
    answers.set(key, answer);
    return answer;
  };
}
