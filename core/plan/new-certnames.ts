import type { Problems } from '../errors/problem.ts';
import { asciiLowerCase } from '../match/subject.ts';
import { type Node, nameOf } from '../model/records.ts';
import { printable, quote } from '../text/display.ts';
import { groupBy } from '../values/group-by.ts';
import { deletedNames, type Step, writtenBy } from './steps.ts';

// The database refuses a new certname that ends in a dot, or that has a twin: another that differs only in letter case.
// It does so at commit (migrations/0008/certnames.ts), so a plan has to find the same.

export function createdCertnames(steps: Step<Node>[]): string[] {
  return writtenBy(steps.filter(({ before }) => !before)).map(nameOf);
}

function sqlText(text: string): string {
  return `'${printable(text).replaceAll("'", "''")}'`;
}

function storedTwinProblem(certname: string, twin: string): string {
  const twins = `${quote(certname)} and the stored ${quote(twin)} differ only in letter case, and name one host`;
  if (certname !== asciiLowerCase(certname)) return `${twins}; change the stored node instead, or delete it first`;
  const rename = `update nodes set certname = ${sqlText(certname)} where certname = ${sqlText(twin)};`;
  return `${twins}; rename the stored row, which keeps its override and leaves no gap in its lookups, in psql: ${rename}`;
}

function createdTwinProblem(certname: string, twin: string): string {
  return `${quote(certname)} and ${quote(twin)} differ only in letter case, and name one host; create only one, in lower case`;
}

/** `stored` has at least the stored twins of the nodes that `steps` create. */
export function checkNewCertnames(steps: Step<Node>[], stored: string[], problems: Problems): void {
  const created = createdCertnames(steps);
  const deleted = new Set(deletedNames(steps));
  const staying = groupBy(
    stored.filter((certname) => !deleted.has(certname)),
    asciiLowerCase,
  );
  const createdWithUpperCase = groupBy(
    created.filter((certname) => certname !== asciiLowerCase(certname)),
    asciiLowerCase,
  );
  for (const certname of created) {
    const path = ['nodes', certname];
    const folded = asciiLowerCase(certname);
    const storedTwin = staying.get(folded)?.find((other) => other !== certname);
    const createdTwin = createdWithUpperCase.get(folded)?.find((other) => other !== certname);
    if (storedTwin) problems.error(path, storedTwinProblem(certname, storedTwin));
    else if (createdTwin) problems.error(path, createdTwinProblem(certname, createdTwin));
    else if (certname.endsWith('.'))
      problems.error(path, 'ends in a dot, so Puppet never asks for it; create it without');
  }
}
