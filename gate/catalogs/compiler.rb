require 'puppet/indirector/node/exec'
require_relative 'catalog_writer'
require_relative 'observers'
require_relative 'unknown_data'

# Turns a job into its result.
class Compiler
  # With `repo`, that one folder is the code of the environments that the jobs name.
  def initialize(repo)
    @repo = repo
    @environments = {}
    @terminus = Puppet::Node::Exec.new
  end

  def run(job)
    Puppet.override(environments: self, rich_data: true) do
      next search(job) if job['search']

      job['class'] ? find_class(job) : compile(job)
    end
  ensure
    Observed.reset
    UnknownData.reset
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

  def find_class(job)
    environment = get!(job['environment'])
    Puppet.override(current_environment: environment) do
      Puppet.override(loaders: Puppet::Pops::Loaders.new(environment)) do
        { kind: 'class', isFound: !environment.known_resource_types.find_hostclass(job['class']).nil? }
      end
    end
  rescue StandardError, ScriptError => e
    failure(e)
  end

  # Whether any code of these environments has one of the words.
  def search(job)
    words = Regexp.union(job['search'])
    places = job['environments'].filter_map { |name| get(name) }.flat_map { |its| [its.manifest.to_s, *its.modulepath] }
    files = places.uniq.lazy.flat_map { |place| File.directory?(place) ? code_in(place) : [place] }
    { isFound: files.any? { |file| File.file?(file) && File.binread(file).match?(words) } }
  end

  # `**` follows no link, and a module's folder may be one.
  def code_in(folder)
    Dir.glob('{,*/**/}*.{pp,epp,erb,rb}', base: folder).map { |file| File.join(folder, file) }
  end

  # Only Puppet's own errors are a failure of the host. One in writing the catalog ends the process.
  def compile(job)
    extensions, external = job['trusted'].values_at('extensions', 'external')
    node = node_of(job, UnknownData.watch_trusted(job['trusted'], job['unknownTrustedKeys']))
    information = Puppet::Context::TrustedInformation.new('remote', job['certname'], extensions, external)
    catalog = Puppet.override(current_environment: node.environment, trusted_information: information) do
      Puppet::Parser::Compiler.compile(node)
    end
  rescue StandardError, ScriptError, SystemStackError => e
    failure(e)
  else
    unknown = { unknownReads: UnknownData.reads.to_a, iteratedFacts: UnknownData.iterated_facts.to_a }
    written = Puppet.override(current_environment: node.environment) { CatalogWriter.new.write(catalog) }
    reads = { collects: Observed.collectors.map(&:type_name).uniq, calls: Observed.functions.keys.map { |its| its.class.name } }
    { kind: 'catalog', catalog: written, reads: reads, **unknown }
  end

  # Puppet's own code reads the document, as if an ENC had printed it.
  def node_of(job, trusted)
    @terminus.define_singleton_method(:execute) { |*| job['document'] }
    facts = Puppet::Node::Facts.new(job['certname'], job['facts'])
    request = Puppet::Indirector::Request.new(:node, :find, job['certname'], nil, facts: facts)
    request.define_singleton_method(:environment) { job['environment'] }
    node = @terminus.find(request)
    node.trusted_data = trusted
    UnknownData.watch_order(node.facts.values) if job['hasLostOrder']
    job['serverFacts'] ? node.add_server_facts(job['serverFacts']) : UnknownData.add_server_facts(node)
    node
  end

  # Where Puppet finds several errors, it logs them, and raises one that only counts them.
  def failure(error)
    message = error.message.match?(/ logged \d+ errors/) ? Observed.errors.first || error.message : error.message
    { kind: 'failure', message: message.dup.force_encoding('UTF-8').scrub, **CatalogWriter.new.secrets }
  end
end
