import { describe, expect, test } from 'vitest';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { applyManifest, compileAll, encOfFile, moduleFiles, notices } from '../support/puppet.ts';

const SITE = 'notify { "<${encapi::unseal($value).unwrap}>": }';

/** What real Puppet gets for each value of an ENC parameter, or its error. */
async function unsealed(values, files) {
  const encs = new Map(
    [...new Set(values)].map((value) => [value, encOfFile(scratchFile('enc.yaml', { parameters: { value } }))]),
  );
  const jobs = values.map((value) => ({ certname: 'a.net', enc: encs.get(value) }));
  return (await compileAll(jobs, { ...moduleFiles(), 'manifests/site.pp': SITE, ...files })).map(notices);
}

describeWith(['puppet', 'eyaml'], 'encapi::unseal', () => {
  const TEXT = 'pä$$ %{facts.a} "word"';

  const made = setUpOnce(async () => {
    const [keys, other] = await Promise.all([eyamlKeys(), eyamlKeys()]);
    const [sealed, line, block] = await Promise.all([
      keys.encrypt('hunter2'),
      keys.encrypt(TEXT),
      keys.encrypt('a\nb', 'block'),
    ]);
    return { keys, other, sealed, line, block };
  });

  test("decrypts each of eyaml's forms with whichever key of hiera.yaml fits", async () => {
    const { keys, other, line, block } = made;
    expect(await unsealed([line, block, `db://u:${line}@h`], { 'hiera.yaml': hieraWith(other, keys) })).toEqual([
      [`<${TEXT}>`],
      ['<a\nb>'],
      [`<db://u:${TEXT}@h>`],
    ]);
  });

  describe('given a value that is clear or damaged', () => {
    const failed = setUpOnce(async () => {
      const { keys, sealed } = made;
      const errors = await unsealed(['hunter2', sealed.slice(0, -9), `${sealed.slice(0, 200)}]`, 7], {
        'hiera.yaml': hieraWith(keys),
      });
      return { errors };
    });

    test('fails with the reason', () => {
      expect(failed.errors).toEqual(
        [/is not encrypted/, /cut off or damaged/, /cannot decrypt/, /expects a/].map((reason) =>
          expect.stringMatching(reason),
        ),
      );
    });

    test('does not show the value', () => {
      expect(failed.errors.join()).not.toContain('hunter2');
    });
  });

  test('fails where hiera.yaml names no key', async () => {
    expect(await unsealed([made.sealed], {})).toEqual([expect.stringContaining('no hiera.yaml has a level')]);
  });

  // OpenSSL returns random bytes for about one in 256 such attempts.
  test('never gives a value with the wrong key', async () => {
    // A failure ends a compile, so a function makes all the attempts in one and catches what they raise.
    const attempts = `Puppet::Functions.create_function(:attempts) do
      def attempts(sealed)
        Array.new(700) do
          "it gave #{call_function('encapi::unseal', sealed).unwrap.inspect}"
        rescue Puppet::Error => e
          e.message
        end
      end
    end`;
    const [results] = await unsealed([made.sealed], {
      'hiera.yaml': hieraWith(made.other),
      'lib/puppet/functions/attempts.rb': attempts,
      'manifests/site.pp': 'attempts($value).each |$index, $result| { notify { "${index} ${result}": } }',
    });
    expect(results).toHaveLength(700);
    expect(results.filter((result) => !/encrypted for another key/.test(result))).toEqual([]);
  });

  test('takes the key from its second argument, the defaults, or the global hiera.yaml of either version', async () => {
    const { options } = made.keys;
    const { sealed } = made;
    const call = (more = '') =>
      `$s = encapi::unseal(Sensitive('${sealed}')${more})\nnotice("\${s} \${s.unwrap.length}")`;
    const version3 = `:backends: [eyaml]\n:eyaml:\n${Object.entries(options)
      .map(([name, path]) => `  :${name}: ${path}\n`)
      .join('')}`;
    const interpolated = { ...options, pkcs7_public_key: options.pkcs7_public_key.replace('public', '%{::kind}') };
    const defaults = { version: 5, defaults: { lookup_key: 'eyaml_lookup_key', options: interpolated }, hierarchy: [] };
    for (const [manifest, global] of [
      [call(`, ${JSON.stringify(options).replaceAll('":', '" =>')}`), { version: 5 }],
      [`$kind = 'public'\n${call()}`, defaults],
      [call(), version3],
    ]) {
      const args = [`--hiera_config=${scratchFile('hiera.yaml', global)}`, '--strict=warning'];
      expect((await applyManifest(manifest, moduleFiles(), { args })).output).toContain('Sensitive [value redacted] 7');
    }
  });
});
