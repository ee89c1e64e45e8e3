import type { Check, CheckOptions } from './check.ts';
import { classParameters } from './class-parameters.ts';
import { classesExist } from './classes-exist.ts';
import { compilesToday } from './compiles-today.ts';
import { executablesAgree } from './executables-agree.ts';
import { madeUpHost } from './made-up-host.ts';
import { sameAnswer } from './same-answer.ts';
import { seeded } from './seeded.ts';

/** Every check of the gate. When two give a host the same cause, the report shows the detail of the first. */
export const CHECKS: ((options: CheckOptions) => Check)[] = [
  madeUpHost,
  compilesToday,
  seeded,
  sameAnswer,
  executablesAgree,
  classesExist,
  classParameters,
];
