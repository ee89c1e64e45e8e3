import { admittedHosts } from './admitted-hosts.ts';
import { answersAreSure } from './answers-are-sure.ts';
import type { Check, CheckOptions } from './check.ts';
import { classParameters } from './class-parameters.ts';
import { classesExist } from './classes-exist.ts';
import { compilesToday } from './compiles-today.ts';
import { newEncWorks } from './new-enc-works.ts';
import { rulesOnFacts } from './rules-on-facts.ts';
import { sameAsDeclared } from './same-as-declared.ts';
import { sameAsToday } from './same-as-today.ts';
import { seeded } from './seeded.ts';

/** Every check of the gate. When two give a host the same cause, the report shows the detail of the first. */
export function checksFor(options: CheckOptions): Check[] {
  const ofEachHost = [compilesToday, seeded, newEncWorks, sameAsToday, sameAsDeclared, answersAreSure];
  return [
    ...ofEachHost.map((differences) => ({ differences })),
    classesExist(options),
    classParameters(),
    admittedHosts(),
    rulesOnFacts(options),
  ];
}
