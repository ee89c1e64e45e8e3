# Compiles catalogs with the installed Puppet, for as long as stdin has jobs. The arguments are Puppet's settings.
# A job is a line of JSON, and so is its result, on descriptor 3, since a manifest's functions may print to stdout.
# gate/catalogs/workers.ts has their types.
Encoding.default_external = Encoding::UTF_8
require 'json'
require 'puppet'

Puppet.settings.preferred_run_mode = :server
Puppet.initialize_settings(ARGV)
Puppet.settings.initialize_app_defaults(Puppet::Settings.app_defaults_for_run_mode(Puppet::Util::RunMode[:server]))
Puppet::Util::Log.close_all
Puppet::Util::Log.newdesttype(:nowhere) { define_method(:handle) { |_message| } }
Puppet::Util::Log.newdestination(:nowhere)
require 'puppet/indirector/node/exec'
require_relative 'catalog_writer'
require_relative 'observers'

# With storeconfigs on, Puppet would cache these in PuppetDB.
[Puppet::Resource::Catalog, Puppet::Node::Facts].each { |model| model.indirection.cache_class = nil }

class Compiler
  class UnusableFacts < StandardError; end

  # With `repo`, that one folder stands for every environment.
  def initialize(repo)
    @repo = repo
    @environments = {}
    @terminus = Puppet::Node::Exec.new
  end

  def run(job)
    certname = job['certname']
    facts = facts_of(job['facts'], certname)
    trusted = facts.values.delete('trusted') || {}
    chosen = facts.values['agent_specified_environment'] || job['facts']['environment']
    catalog = Puppet.override(environments: self, trusted_information: trusted_information(certname, trusted)) do
      compile(node_of(certname, job['document'], facts, chosen || 'production'))
    end
    { kind: 'catalog', catalog: catalog, hasTrustedFacts: !trusted.empty?, knowsAgentsChoice: !chosen.nil?,
      collects: !Observed.collectors.empty? }
  rescue UnusableFacts => e
    { kind: 'bad-facts', message: e.message.scrub }
  rescue StandardError, ScriptError, SystemStackError => e
    { kind: 'failure', message: e.message.dup.force_encoding('UTF-8').scrub, secrets: CatalogWriter.new.secrets }
  ensure
    Observed.reset
  end

  # Puppet asks this object for environments. Each is parsed once, whatever its environment_timeout, and its
  # config_version, which is a program, is not run.
  include Puppet::Environments::EnvironmentLoader

  def get(name)
    @environments[name.to_s] ||= begin
      link(name.to_s) if @repo
      found = Puppet.override(environments: LOADER) { LOADER.get(name) }
      found && Puppet::Node::Environment.create(found.name, found.modulepath, found.manifest)
    end
  end

  def get_conf(name)
    LOADER.get_conf(name)
  end

  def list
    @environments.values.compact
  end

  def search_paths
    LOADER.search_paths
  end

  private

  LOADER = Puppet::Environments::Directories.new(
    Puppet[:environmentpath], Puppet::Node::Environment.split_path(Puppet[:basemodulepath])
  )

  def link(name)
    File.symlink(@repo, File.join(Puppet[:environmentpath], name)) if Puppet::Node::Environment.valid_name?(name)
  rescue Errno::EEXIST
    nil # Another worker was first.
  end

  def facts_of(given, certname)
    stored = given['json'] ? from_puppetdb(given['json']) : from_file(given['file'])
    name, values = stored.is_a?(Hash) && stored['values'].is_a?(Hash) ? stored.values_at('name', 'values') : [nil, stored]
    raise UnusableFacts, "they are those of #{name}" if name && name != certname
    raise UnusableFacts, 'there are none' unless values.is_a?(Hash) && !values.except('trusted', 'name', 'values').empty?

    Puppet::Node::Facts.new(certname, { 'clientcert' => certname }.merge(values))
  end

  def from_puppetdb(json)
    row = JSON.parse(json, max_nesting: false).first
    { 'values' => row['facts'].merge('trusted' => row['trusted']) }
  end

  def from_file(path)
    text = File.read(path, mode: 'r:bom|utf-8')
    return JSON.parse(text, max_nesting: false) if path.end_with?('.json')

    stored = Puppet::Util::Yaml.safe_load(text, [Puppet::Node::Facts, Symbol, Time], path)
    stored.is_a?(Puppet::Node::Facts) ? stored.to_data_hash : stored
  rescue StandardError => e
    # The parser's own message would quote the file.
    raise UnusableFacts, "#{path} cannot be read (#{e.class})"
  end

  def trusted_information(certname, stored)
    Puppet::Context::TrustedInformation.new('remote', certname, stored['extensions'] || {}, stored['external'] || {})
  end

  # Puppet's own code reads the document, as if an ENC had printed it.
  def node_of(certname, document, facts, requested)
    @terminus.define_singleton_method(:execute) { |*| document }
    request = Puppet::Indirector::Request.new(:node, :find, certname, nil, facts: facts)
    request.define_singleton_method(:environment) { requested }
    node = @terminus.find(request)
    node.add_server_facts('serverversion' => Puppet.version, 'servername' => Puppet[:certname], 'serverip' => '127.0.0.1')
    node
  end

  def compile(node)
    Puppet.override(current_environment: node.environment, rich_data: true) do
      CatalogWriter.new.write(Puppet::Parser::Compiler.compile(node))
    end
  end
end

results = IO.new(3, 'w')
results.sync = true
compiler = Compiler.new(ENV.delete('ENCAPI_ONLY_ENVIRONMENT'))
$stdin.each_line { |line| results.puts(JSON.generate(compiler.run(JSON.parse(line)))) }
