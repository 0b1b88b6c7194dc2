type Snake<Key> = Key extends `${infer First}${infer Rest}`
  ? `${First extends Lowercase<First> ? First : `_${Lowercase<First>}`}${Snake<Rest>}`
  : Key;

export type Snaked<Value> = { [Key in keyof Value as Snake<Key>]: Value[Key] };

export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);

/** The same object with snake_case keys. Nested values are left alone, since they may be a user's own data. */
export const snake = <Value extends object>(value: Value): Snaked<Value> =>
  Object.fromEntries(Object.entries(value).map(([key, inner]) => [snakeCase(key), inner])) as Snaked<Value>;

export const seconds = (time: number | string): number => Math.floor(new Date(time).getTime() / 1000);
