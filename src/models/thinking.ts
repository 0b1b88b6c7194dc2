export const thinkingLevels = ["off", "low", "medium", "high"] as const;

/** How much a model reasons before it answers. With no level, it does as its provider sees fit. */
export type ThinkingLevel = (typeof thinkingLevels)[number];

/** For the models that take a number of tokens instead of a level. */
export const thinkingBudgets = { off: 0, low: 2_048, medium: 8_192, high: 16_384 } as const;
