// Why a path was skipped or left as it is, where more than one module has to say so or tell.

export const keptChanging = "not exact: it kept changing while it was read";
export const notSaved = "holds something that no checkpoint has";
export const notStored = "its content is not on this machine";
export const nameTaken = "its name is taken on this file system";
export const excluded = "excluded in the config";
