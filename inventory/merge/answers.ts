import { classify } from '../../core/classify/classification.ts';
import type { Layering } from '../../core/classify/layering.ts';
import { NO_VALUES, toNode } from '../../core/model/declarations.ts';
import { classesOf, type Declarations, effectiveHost, type Host, orderOf } from './hosts.ts';

export interface Layers {
  /** The file's roles and groups, for their classes. No merge changes those. */
  layering: Layering;
  stack: string;
}

/** What a host gets. Its classes are in the order in which they are served. */
export function answerOf(certname: string, host: Host, declarations: Declarations, { layering, stack }: Layers): Host {
  const { role, environment } = host;
  const values = { params: Object.fromEntries(host.params), classes: classesOf(host), class_order: orderOf(host) };
  const node = toNode({ ...NO_VALUES, certname, role, environment, ...values }, stack);
  const { classes } = classify(node, layering.below(node));
  return {
    ...effectiveHost(certname, host, declarations),
    classes: new Map(classes.map(([name, its]) => [name, new Map(Object.entries(its))])),
  };
}
