import { REDACTED } from './secrets.ts';

// Puppet wraps the cause of a failed compile in words about where its evaluator was.

const WRAPPERS = [
  /^Internal Server Error: [\w.$]+: (?:\([\w:]+\) )?/,
  /Evaluation Error: (?:Error while evaluating an? (?:'[^']*' )?[\w -]+, )?/g,
  / on node \S+\s*$/,
];
const IN_ERB = /^Failed to parse (.*?):\s+Filepath: (.*?)\s+Line: (\d*)\s+Detail: (.*?)\s*(\(file: [^()]*\))?$/s;
const IN_ENVIRONMENT = /(?<=\(file: )[^,()]*\/environments\/[^/,()]+\//g;

/** Puppet's message with the cause first, and with paths from the environment's folder on. */
export function leadWithCause(message: string, folders: string[] = []): string {
  const bare = WRAPPERS.reduce((text, wrapper) => text.replace(wrapper, ''), message).trim();
  const ordered = bare.replace(
    IN_ERB,
    (_all, template, path, line, detail, caller = '') => `${detail} (${template}: ${path}, line: ${line}) ${caller}`,
  );
  return folders
    .reduce((text, folder) => text.replaceAll(`${folder}/`, ''), ordered.replace(IN_ENVIRONMENT, ''))
    .replace(/\s*\n\s*/g, ' ')
    .trim();
}

/** An error of type or conversion quotes the text that it got. A server that fails does not say whether that text was a secret. */
export function withoutReceivedValues(message: string): string {
  return message.replace(
    /(?<=\b(?:got|[Tt]he (?:string|value)|invalid value for \w+\(\):) )(['"])(?:\\.|(?!\1).)*\1/g,
    REDACTED,
  );
}

/** A manifest's own error can quote anything too, so of an error only its place is stored. */
export function placeOfError(message: string): string {
  const [place = ''] = message.match(/\(file: [^()]*\)/g)?.slice(-1) ?? [];
  return `only the output of the gate has the error ${place}`.trim();
}
