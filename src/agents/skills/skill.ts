/** Instructions for one kind of task. A model always sees the name and description, and loads the rest on demand. */
export interface Skill {
  readonly name: string;
  readonly description: string;
  readonly instructions: string;
  /** Where its other files are, relative to the sandbox, or from `~` for one of the user's own. */
  readonly folder?: string;
}
