import { compareText, isEmpty } from '../values/json.ts';
import type { Classes, NodeValues } from './records.ts';

// Which of a node's own class parameters a compiler with default settings gets.

type Sending = Pick<NodeValues, 'classes' | 'send_class_params'>;

function withParameters(classes: Classes): string[] {
  return Object.keys(classes).filter((name) => !isEmpty(classes[name] ?? {}));
}

/** The classes whose own parameters the node keeps back. */
export function unsentClasses({ classes, send_class_params: sent }: Sending): string[] {
  return sent === true ? [] : withParameters(classes).filter((name) => sent === false || !sent.includes(name));
}

/** The one value of `send_class_params` that keeps back the parameters of just these classes. */
export function sendingAllBut(classes: Classes, unsent: string[]): NodeValues['send_class_params'] {
  if (unsent.length === 0) return true;
  const all = withParameters(classes);
  const sent = all.filter((name) => !unsent.includes(name));
  return sent.length === all.length || (sent.length > 0 && sent.sort(compareText));
}

/** The node without the class parameters that it keeps back. It is the same object if there are none. */
export function asSent<Node extends Sending>(node: Node): Node {
  const unsent = unsentClasses(node);
  if (unsent.length === 0) return node;
  return { ...node, classes: { ...node.classes, ...Object.fromEntries(unsent.map((name) => [name, {}])) } };
}

/** The classes whose parameters are kept back, with those parameters. */
export function unsentParameters(node: Sending): Classes {
  return Object.fromEntries(unsentClasses(node).map((name) => [name, node.classes[name] ?? {}]));
}
