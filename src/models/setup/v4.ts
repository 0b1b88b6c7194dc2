// Requests are built for version 3 of the AI SDK's model specification. Version 4 differs in how it takes files.
import type {
  LanguageModelV3,
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3StreamPart,
  LanguageModelV3StreamResult,
  LanguageModelV3ToolResultOutput,
} from "@ai-sdk/provider";

/** A model of AI SDK 7. It is described by its shape, so that any release of its package fits. */
export interface LanguageModelV4 {
  readonly specificationVersion: "v4";
  readonly provider: string;
  readonly modelId: string;
  doStream(options: never): PromiseLike<{ readonly stream: ReadableStream<unknown> }>;
}

/** All that is used of a model. */
export type Adapter = Pick<LanguageModelV3, "provider" | "modelId" | "doStream">;

export function fromV4(model: LanguageModelV4): Adapter {
  return {
    provider: model.provider,
    modelId: model.modelId,
    async doStream(options) {
      const request = { ...options, prompt: options.prompt.map(messageInV4) };
      // The parts that a reply is made of are the same in both versions. The others are ignored in both.
      const result = (await model.doStream(request as never)) as LanguageModelV3StreamResult;
      const transform = new TransformStream<LanguageModelV3StreamPart, LanguageModelV3StreamPart>({
        transform(part, controller) {
          // Without a finish, the reply counts as cut off, and is asked for again.
          if (part.type !== "finish" || String(part.finishReason.unified) !== "interrupted") controller.enqueue(part);
        },
      });
      return { ...result, stream: result.stream.pipeThrough(transform) };
    },
  };
}

function messageInV4(message: LanguageModelV3Message) {
  if (message.role === "system") return message;
  const content = message.content.map((part) => {
    if (part.type === "file") return { ...part, data: dataInV4(part.data) };
    return part.type === "tool-result" ? { ...part, output: outputInV4(part.output) } : part;
  });
  return { ...message, content };
}

const dataInV4 = (data: LanguageModelV3FilePart["data"]) =>
  data instanceof URL ? { type: "url", url: data } : { type: "data", data };

function outputInV4(output: LanguageModelV3ToolResultOutput) {
  if (output.type !== "content") return output;
  const value = output.value.map((part) =>
    part.type === "image-data" || part.type === "file-data"
      ? { ...part, type: "file", data: dataInV4(part.data) }
      : part,
  );
  return { ...output, value };
}
