# Looks nodes up through the terminus with real Puppet, in MRI or JRuby. The arguments are Puppet's settings.
# Each line of stdin is a job as test/support/terminus.ts describes it, and gets one line that starts with "reply ".
require 'json'
require 'puppet'

$LOAD_PATH.unshift(File.expand_path('../../puppet/lib', __dir__))
Puppet.initialize_settings(ARGV)
Puppet.push_context(Puppet.base_context(Puppet.settings))
LOG = []
Puppet::Util::Log.newdestination(Puppet::Test::LogCollector.new(LOG))
TERMINI = {}

if RUBY_PLATFORM == 'java'
  require 'ffi'
  require 'puppet/server/execution'
  Puppet::Server::Execution.initialize_execution_stub
  SYSTEM = Module.new.extend(FFI::Library)
  SYSTEM.ffi_lib(FFI::Library::LIBC)
  SYSTEM.attach_function(:setresuid, %i[int int int], :int)
else
  SYSTEM = Process::Sys
end

# JSON cannot carry every value of Ruby, so a job may give one as {"$ruby": source}.
def revived(value)
  case value
  when Hash then value.key?('$ruby') ? eval(value['$ruby']) : value.transform_values { |item| revived(item) }
  when Array then value.map { |item| revived(item) }
  else value
  end
end

def trusted_of(job, facts)
  return job['trustedHash'] == 'the fact' ? facts.values['trusted'] : job['trustedHash'] if job['trustedHash']

  certificate = job['certificate'] or return
  external = proc do
    Puppet.warning('trusted_external_command ran')
    certificate['external']
  end
  Puppet::Context::TrustedInformation.new(*certificate.values_at('authenticated', 'certname', 'extensions'), external)
end

def find(terminus, job)
  facts = job['facts'] && Puppet::Node::Facts.new(job['certname'], revived(job['facts']))
  trusted = trusted_of(job, facts)
  options = { environment: 'agents_choice', facts: facts, transaction_uuid: job['uuid'], ip: job['ip'] }
  ask = lambda do |more|
    request = Puppet::Indirector::Request.new(:node, :find, job['certname'], nil, options.merge(more))
    Puppet.override(trusted ? { trusted_information: trusted } : {}) { terminus.find(request) }
  end
  node = ask.call({})
  return node unless job['factsOfSecondLookup']

  ask.call(configured_environment: 'production', facts: Puppet::Node::Facts.new(job['certname'], job['factsOfSecondLookup']))
end

def described(node)
  parameters = node.parameters.reject { |name, _| name == 'environment' || node.facts&.values&.key?(name) }
  { classes: node.classes, parameters: parameters, environment: node.environment.name }
end

def perform(job)
  before = ENV.to_h
  ENV.update(job['env'])
  Puppet[:external_nodes] = job['exec'] if job['exec']
  make = -> { Puppet::Indirector::Terminus.terminus_class(:node, job['exec'] ? :exec : :encapi).new }
  terminus = job['instance'] ? TERMINI[job['instance']] ||= make.call : make.call
  SYSTEM.setresuid(job['uid'], job['uid'], 0) if job['uid']
  node = find(terminus, job)
  { node: described(node), inspected: job['inspects'] && [node.classes, node.parameters, node.environment.name].inspect }
rescue Puppet::Error => e
  { failure: e.message.scrub }
rescue StandardError, ScriptError => e
  { crash: e.full_message(highlight: false).scrub }
ensure
  SYSTEM.setresuid(0, 0, 0) if job['uid']
  ENV.replace(before)
end

$stdout.sync = true
$stdin.each_line do |line|
  result = perform(JSON.parse(line.force_encoding('UTF-8')))
  puts "reply #{JSON.generate(result.merge(log: LOG.slice!(0..-1).join("\n")), ascii_only: true)}"
end
