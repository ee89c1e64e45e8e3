import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { LIMITS } from '../core/errors/limits.ts';
import { printable, shorten } from '../core/text/display.ts';
import { type Entry, Foreign, float, hashOf, integer, isScalar, RubySymbol, type Value } from '../core/values/value.ts';
import { MAX_DEPTH } from '../core/values/yaml-parser.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import { rubyCommand, rubyVariables } from '../io/ruby.ts';
import type { Variables } from '../io/variables.ts';

// One Ruby process that loads YAML documents as Puppet does. It needs only Ruby's standard library.

/** A Ruby value in JSON, with its order and its types. */
type Dumped =
  | null
  | boolean
  | string
  | Dumped[]
  | { integer: string }
  | { float: string }
  | { symbol: string }
  | { pairs: [Dumped, Dumped][] }
  | { bytes: string }
  | { object: string };

export type Loaded = { kind: 'value'; value: Value } | { kind: 'failure'; reason: string };

const TIMEOUT_MS = 30_000;

/**
 * It prints the version of Psych, and then a line for each line that it reads. The script is text because the gate in a
 * stack is a single bundled file. An error's message is left out where it could quote a secret.
 */
const SCRIPT = `
require 'json'
require 'yaml'
TooLarge = Class.new(StandardError)

def load_as_puppet(text)
  return YAML.safe_load(text, [Symbol], [], true) if Psych::VERSION.start_with?('2.', '3.0.')
  YAML.safe_load(text, permitted_classes: [Symbol], aliases: true)
end

def dump(value, depth)
  $room -= value.is_a?(String) || value.is_a?(Symbol) ? value.size + 16 : 16
  raise TooLarge if $room < 0 || depth > ${MAX_DEPTH}
  case value
  when nil, true, false then value
  when String then value.encoding == Encoding::UTF_8 || value.ascii_only? ? value : { bytes: [value].pack('m0') }
  when Integer then { integer: value.to_s }
  when Float then { float: value.to_s }
  when Symbol then { symbol: value.to_s }
  when Array then value.map { |item| dump(item, depth + 1) }
  when Hash then { pairs: value.map { |pair| pair.map { |item| dump(item, depth + 1) } } }
  else { object: value.class.name }
  end
end

def reply(text)
  $room = ${LIMITS.stackBodyBytes}
  { value: dump(load_as_puppet(text), 0) }
rescue TooLarge
  { reason: 'it is too large or too deep to compare, or holds itself' }
rescue Psych::Exception => error
  { reason: "Ruby rejects it: #{error.message.sub('(<unknown>): ', '')}" }
rescue StandardError, SystemStackError => error
  { reason: "Ruby rejects it with #{error.class}" }
end

$stdin.binmode
$stdout.sync = true
puts Psych::VERSION
$stdin.each_line do |line|
  puts JSON.generate(reply(JSON.parse(line.force_encoding('UTF-8')).first), ascii_only: true, max_nesting: false)
end
`;

function entryOf([dumpedKey, item]: [Dumped, Dumped]): Entry {
  const key = fromDump(dumpedKey);
  return [isScalar(key) ? key : new Foreign(yamlValue(key, 'ruby'), 'a key that is a list or map'), fromDump(item)];
}

function fromDump(dumped: Dumped): Value {
  if (typeof dumped !== 'object' || dumped === null) return dumped;
  if (Array.isArray(dumped)) return dumped.map(fromDump);
  if ('pairs' in dumped) return hashOf(dumped.pairs.map(entryOf));
  if ('integer' in dumped) return integer(BigInt(dumped.integer));
  if ('float' in dumped) return float(Number(dumped.float));
  if ('symbol' in dumped) return new RubySymbol(dumped.symbol);
  if ('bytes' in dumped) return new Foreign(`!binary ${dumped.bytes}`, 'binary data');
  return new Foreign(`!ruby/object:${dumped.object}`, `a Ruby ${dumped.object}`);
}

export class RubyLoader {
  /** Resolves with the version of Psych, and rejects with the reason if Ruby cannot be run. */
  readonly started: Promise<string>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly lines: AsyncIterator<string>;
  /** Resolves, once the process has ended, with the reason. */
  private readonly ended: Promise<string>;

  constructor(env: Variables) {
    this.child = spawn(rubyCommand(env), ['-W0', '-e', SCRIPT], { env: rubyVariables(env) });
    this.lines = createInterface({ input: this.child.stdout })[Symbol.asyncIterator]();
    let stderr = '';
    this.child.stderr.on('data', (chunk) => {
      stderr = (stderr + chunk).slice(0, 4000);
    });
    // A write fails if the process has ended, and `ended` then gives the reason.
    this.child.stdin.on('error', () => {});
    this.ended = new Promise((resolve) => {
      this.child.on('error', (error) => resolve(error.message));
      this.child.on('close', (code, signal) =>
        resolve(stderr.trim().split('\n')[0] || `it ended with ${code ?? signal}`),
      );
    });
    this.started = this.nextLine();
  }

  /** Calls may overlap, since the replies come in order. Rejects if Ruby ends, or does not answer. */
  async load(document: string): Promise<Loaded> {
    this.child.stdin.write(`${JSON.stringify([document])}\n`);
    const reply: { value: Dumped } | { reason: string } = JSON.parse(await this.nextLine());
    if ('value' in reply) return { kind: 'value', value: fromDump(reply.value) };
    return { kind: 'failure', reason: printable(shorten(reply.reason, 200)) };
  }

  stop(): void {
    this.child.stdin.destroy();
    if (this.child.pid !== undefined) this.child.kill('SIGKILL');
  }

  private async nextLine(): Promise<string> {
    let isLate = false;
    const timer = setTimeout(() => {
      isLate = true;
      this.stop();
    }, TIMEOUT_MS);
    const { done, value } = await this.lines.next().finally(() => clearTimeout(timer));
    if (!done) return value;
    const reason = isLate ? `it gave no answer in ${TIMEOUT_MS / 1000} s` : printable(shorten(await this.ended, 200));
    throw new Error(`Ruby cannot be run: ${reason}`);
  }
}
