import { expect, test } from 'vitest';
import { eyamlKeys, hieraWith } from '../support/eyaml.ts';
import { scratchFile } from '../support/files.ts';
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
  test("decrypts each of eyaml's forms with whichever key of hiera.yaml fits, and leaves the text as it is", async () => {
    const [other, keys] = [await eyamlKeys(), await eyamlKeys()];
    const text = 'pä$$ %{facts.a} "word"';
    const [line, block] = [await keys.encrypt(text), await keys.encrypt('a\nb', 'block')];
    expect(await unsealed([line, block, `db://u:${line}@h`], { 'hiera.yaml': hieraWith(other, keys) })).toEqual([
      [`<${text}>`],
      ['<a\nb>'],
      [`<db://u:${text}@h>`],
    ]);
  });

  test('fails on a value that is clear or damaged, without showing it', async () => {
    const keys = await eyamlKeys();
    const sealed = await keys.encrypt('hunter2');
    const errors = await unsealed(['hunter2', sealed.slice(0, -9), `${sealed.slice(0, 200)}]`, 7], {
      'hiera.yaml': hieraWith(keys),
    });
    expect(errors).toEqual(
      [/is not encrypted/, /cut off or damaged/, /cannot decrypt/, /expects a/].map((reason) =>
        expect.stringMatching(reason),
      ),
    );
    expect(errors.join()).not.toContain('hunter2');
    expect(await unsealed([sealed], {})).toEqual([expect.stringContaining('no hiera.yaml has a level')]);
  });

  // OpenSSL returns random bytes for about one in 256 such attempts.
  test('never gives a value with the wrong key', async () => {
    const sealed = await (await eyamlKeys()).encrypt('hunter2');
    const results = await unsealed(Array(700).fill(sealed), { 'hiera.yaml': hieraWith(await eyamlKeys()) });
    expect(results.filter((result) => !/encrypted for another key/.test(result))).toEqual([]);
  });

  test('takes the key from its second argument, the defaults, or the global hiera.yaml of either version', async () => {
    const { options, encrypt } = await eyamlKeys();
    const sealed = await encrypt('hunter2');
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
