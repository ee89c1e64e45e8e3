// Recognises what stands in the place of a secret and is none: nothing, an encrypted value, a path or a variable.

export const ENCRYPTED = /ENC\[(?:\w+,)?[\w+/=\s]+\]/g;

const NOTHING = /^(?:|yes|no|on|off|true|false|none|null|nil|undef|~|[*!]+|<<inherit>>)$/i;
const ANOTHER_PLACE =
  /^(?:(?:\/(?:etc|var|opt|run|usr|srv|home|root|mnt|tmp|dev|s?bin|lib|data)|~|\.\.?)\/\S+|(?:puppet|file):\/\/\S+|[A-Z]:\\.+)$/;
const TEMPLATE = /^(?:[%$]\{.*\}|\{\{.*\}\}|<%.*%>)$/;

export function isStandIn(value: string): boolean {
  return NOTHING.test(value) || ANOTHER_PLACE.test(value) || TEMPLATE.test(value);
}

/** Matches where the value of a setting begins with something that a program or a reader fills in. */
export const FILLED_IN = new RegExp(
  [
    /ENC[[(]|[%$#]\{|\$\(|\{[{%]|<%|`|%\(\w{1,80}\)s|\(redacted value \d|\(not shown\)/,
    /(?:\$(?:[A-Z_][A-Z\d_]{0,80}|[A-Za-z_:]{1,80}\d?|\d)|%s|%\w{1,80}%|@\w{1,80}@|<[\w -]{1,80}>|\{\w{1,80}\})(?![^\s"'&;,)}\]@<])/,
    /[A-Za-z_][\w.:]{0,80}(?:\((?:\)|["'$])|\[["':])/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'y',
);
