import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { succeed } from './rig.ts';

// A certificate authority as `puppetserver ca setup` makes it: a root, an intermediate that signs, and a CRL of each.
// Its files have the extensions of Puppet's, and lie as they do in an agent's ssldir.

const EXTENSIONS = `[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign, cRLSign
[agent]
basicConstraints = critical, CA:FALSE
keyUsage = critical, keyEncipherment, digitalSignature
extendedKeyUsage = critical, serverAuth, clientAuth
`;

function authoritySection(name: string): string {
  return `[${name}]
certificate = certs/${name}.pem
private_key = private_keys/${name}.pem
database = ${name}.index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
default_days = 30
default_crl_days = 30
copy_extensions = copy
policy = names
`;
}

export interface KeyPair {
  cert: string;
  key: string;
}

interface Request {
  /** Such as `IP:127.0.0.1`. */
  altNames?: string;
  expiresAt?: Date;
  /** Text values by OID, which Puppet gives as `$trusted['extensions']`. */
  extensions?: Record<string, string>;
  /** As `openssl req -newkey` takes it. By default the key is an elliptic one, which is quick to make. */
  keyType?: string;
}

export class PuppetCa {
  readonly bundle: string;
  readonly crl: string;

  private constructor(readonly ssldir: string) {
    this.bundle = join(ssldir, 'certs/ca.pem');
    this.crl = join(ssldir, 'crl.pem');
  }

  static async create(ssldir: string): Promise<PuppetCa> {
    const ca = new PuppetCa(ssldir);
    for (const folder of ['certs', 'private_keys']) mkdirSync(join(ssldir, folder), { recursive: true });
    for (const name of ['root', 'intermediate']) writeFileSync(join(ssldir, `${name}.index`), '');
    const sections = ['root', 'intermediate'].map(authoritySection).join('');
    writeFileSync(join(ssldir, 'openssl.cnf'), `${sections}${EXTENSIONS}[names]\ncommonName = supplied\n`);
    await ca.sign('root', 'root', ['-selfsign', '-extensions', 'authority']);
    await ca.sign('intermediate', 'root', ['-extensions', 'authority']);
    const chain = ['intermediate', 'root'].map((name) => readFileSync(ca.filesOf(name).cert, 'utf8'));
    writeFileSync(ca.bundle, chain.join(''));
    await ca.publishCrl();
    return ca;
  }

  /** Replaces the files of an earlier certificate for that name. */
  async issue(certname: string, request: Request = {}): Promise<KeyPair> {
    const end = request.expiresAt?.toISOString().replace(/[-:T]|\.\d+/g, '');
    await this.sign(certname, 'intermediate', ['-extensions', 'agent', ...(end ? ['-enddate', end] : [])], request);
    return this.filesOf(certname);
  }

  /** The name `intermediate` revokes the signing CA itself. */
  async revoke(certname: string): Promise<void> {
    await this.runAs(certname === 'intermediate' ? 'root' : 'intermediate', ['-revoke', this.filesOf(certname).cert]);
    await this.publishCrl();
  }

  private filesOf(name: string): KeyPair {
    return { cert: join(this.ssldir, `certs/${name}.pem`), key: join(this.ssldir, `private_keys/${name}.pem`) };
  }

  private async sign(name: string, issuer: string, options: string[], request: Request = {}): Promise<void> {
    const { cert, key } = this.filesOf(name);
    const csr = join(this.ssldir, `${name}.csr`);
    const newKey = request.keyType ? [request.keyType] : ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256'];
    const names = [
      '-subj',
      `/CN=${name}`,
      ...(request.altNames ? ['-addext', `subjectAltName=${request.altNames}`] : []),
      ...Object.entries(request.extensions ?? {}).flatMap(([oid, text]) => [
        '-addext',
        `${oid}=ASN1:UTF8String:${text}`,
      ]),
    ];
    await succeed('openssl', ['req', '-new', '-newkey', ...newKey, '-nodes', '-keyout', key, '-out', csr, ...names]);
    await this.runAs(issuer, ['-notext', '-startdate', '20200101000000Z', '-in', csr, '-out', cert, ...options]);
  }

  private async publishCrl(): Promise<void> {
    writeFileSync(this.crl, (await this.runAs('intermediate', ['-gencrl'])) + (await this.runAs('root', ['-gencrl'])));
  }

  private runAs(issuer: string, args: string[]): Promise<string> {
    return succeed('openssl', ['ca', '-batch', '-config', 'openssl.cnf', '-name', issuer, ...args], {
      cwd: this.ssldir,
    });
  }
}
