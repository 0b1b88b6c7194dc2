/** Instructions for one kind of task. A model is always told its name and description, and loads the rest at need. */
export interface Skill {
  readonly name: string;
  readonly description: string;
  readonly instructions: string;
  /** Where its other files are, relative to the sandbox. */
  readonly folder?: string;
}
