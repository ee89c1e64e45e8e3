import { randomBytes, scryptSync } from 'node:crypto';
import { type Static, Type } from 'typebox';
import { sameValue } from '../../core/values/compare.ts';
import { own } from '../../core/values/json.ts';
import { scalarsIn } from '../../core/values/paths.ts';
import type { Value } from '../../core/values/value.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import type { Encrypt } from '../secrets/encrypt.ts';
import type { EyamlKey } from '../secrets/eyaml-key.ts';
import { type NotSecret, secretPaths } from '../secrets/places.ts';
import { type Hosts, withValues } from './hosts.ts';

// The record of the last import is committed, so it holds no clear secret. It knows each by a salted scrypt digest, which
// is slow to test a guess against. The digest tells the next import whether the secret has changed.

export const SecretsSection = Type.Object({
  salt: Type.String(),
  /** The id of the key, and by digest what each secret was encrypted to with it. */
  key: Type.Optional(Type.String()),
  encrypted: Type.Optional(Type.Record(Type.String(), Type.String())),
});
export type SecretsSection = Static<typeof SecretsSection>;

const SALT_BYTES = 16;
const DIGEST_BYTES = 16;
const HIDDEN = 'ENC[SCRYPT,';
const NO_KEY =
  'the last import encrypted its secrets and this one would not, so nothing was written; give --eyaml-public-key again';

export class RecordedSecrets {
  private readonly salt: string;
  private readonly digests = new Map<string, string>();
  private readonly encrypted: Record<string, string>;

  constructor(
    private readonly last: SecretsSection | undefined,
    private readonly key: EyamlKey | undefined,
  ) {
    this.salt = last?.salt ?? randomBytes(SALT_BYTES).toString('hex');
    this.encrypted = key && key.id !== last?.key ? {} : { ...last?.encrypted };
  }

  /**
   * Encryption is random, so a secret that the last import had gets that result again. This is undefined if neither
   * import has a key.
   */
  get encrypt(): Encrypt | undefined {
    const { key } = this;
    if (!key && !this.last?.key) return undefined;
    return (text) => {
      if (!key) throw new Error(NO_KEY);
      const digest = this.digestOf(text);
      this.encrypted[digest] = own(this.encrypted, digest) ?? key.encrypt(text);
      return this.encrypted[digest];
    };
  }

  /**
   * Returns the hosts of the last import as a merge has to see them. A clear secret that the file still has is itself, so
   * that it gives way to what the source has now. Otherwise, one that the source still has counts as unchanged there.
   */
  revealed(last: Hosts, now: { file: Hosts; source: Hosts; encrypted: Hosts }): Hosts {
    return withValues(last, (value, { valueIn }) => {
      const isHidden = typeof value === 'string' && value.startsWith(HIDDEN);
      const isSameIn = (hosts: Hosts): boolean => {
        const other = valueIn(hosts);
        return other !== undefined && sameValue(isHidden ? this.hiddenValue(other) : other, value);
      };
      if (isSameIn(now.file)) return valueIn(now.file) ?? value;
      return isSameIn(now.source) ? (valueIn(now.encrypted) ?? value) : value;
    });
  }

  /** Returns what the record has to hold for these hosts. */
  recordOf(imported: Hosts, notSecret: NotSecret): { hosts: Hosts; secrets: SecretsSection | undefined } {
    const texts = new Set<Value>();
    const hosts = withValues(imported, (value, { certname, name }) => {
      const recorded = secretPaths(name, value, notSecret(certname)).length > 0 ? this.hiddenValue(value) : value;
      for (const [, text] of scalarsIn(recorded, [])) if (String(text).includes('ENC[')) texts.add(text);
      return recorded;
    });
    const { salt } = this;
    const used = Object.entries(this.encrypted).filter(([, text]) => texts.has(text));
    if (used.length > 0) {
      return { hosts, secrets: { salt, key: this.key?.id ?? this.last?.key, encrypted: Object.fromEntries(used) } };
    }
    return { hosts, secrets: [...texts].some((text) => String(text).startsWith(HIDDEN)) ? { salt } : undefined };
  }

  private hiddenValue(value: Value): string {
    return `${HIDDEN}${this.digestOf(value)}]`;
  }

  private digestOf(value: Value): string {
    const text = yamlValue(value, 'ruby');
    const digest = this.digests.get(text) ?? scryptSync(text, this.salt, DIGEST_BYTES).toString('hex');
    this.digests.set(text, digest);
    return digest;
  }
}
