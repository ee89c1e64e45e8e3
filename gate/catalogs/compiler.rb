require 'puppet/indirector/node/exec'
require_relative 'catalog_writer'
require_relative 'given_facts'
require_relative 'observers'

# Turns a job into its result.
class Compiler
  DEFAULT_ENVIRONMENT = 'production'.freeze

  # With `repo`, that one folder stands for every environment.
  def initialize(repo)
    @repo = repo
    @environments = {}
    @terminus = Puppet::Node::Exec.new
  end

  def run(job)
    facts = GivenFacts.read(job['facts'], job['certname'])
    trusted = facts.values.delete('trusted') || {}
    chosen = GivenFacts.agents_choice(facts, job['facts'])
    Puppet.override(environments: self, trusted_information: trusted_information(job['certname'], trusted), rich_data: true) do
      result = compile { node_of(job['certname'], job['document'], facts, chosen || DEFAULT_ENVIRONMENT) }
      result.merge(hasTrustedFacts: !trusted.empty?, knowsAgentsChoice: !chosen.nil?, collects: !Observed.collectors.empty?)
    end
  rescue GivenFacts::Unusable => e
    { kind: 'bad-facts', message: e.message.scrub }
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

  # Only Puppet's own errors are a failure of the host. One in writing the catalog ends the process.
  def compile
    node = yield
    catalog = Puppet.override(current_environment: node.environment) { Puppet::Parser::Compiler.compile(node) }
  rescue StandardError, ScriptError, SystemStackError => e
    { kind: 'failure', message: e.message.dup.force_encoding('UTF-8').scrub, secrets: CatalogWriter.new.secrets }
  else
    { kind: 'catalog', catalog: Puppet.override(current_environment: node.environment) { CatalogWriter.new.write(catalog) } }
  end
end
