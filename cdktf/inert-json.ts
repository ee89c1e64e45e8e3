import { escapeCodeUnit } from '../core/text/display.ts';

/** JSON text in which nothing is left for Terraform or CDKTF to interpret or normalise. */
export function inertJson(value: unknown): string {
  return JSON.stringify(value).replace(/"(?:[^"\\]+|\\.)*"|e\+/g, (token) =>
    token === 'e+' ? 'e' : token.replace(/[^ -~]|[$%#&+]/g, escapeCodeUnit),
  );
}
