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

# Nothing is collected without PuppetDB, so what a collector of exported resources would ask for is compared instead.
module RecordedCollector
  QUERIES = []

  def initialize(scope, type, query, matcher, overrides = nil)
    super
    values = (overrides ? overrides[:parameters] : []).to_h { |parameter| [parameter.name.to_s, parameter.value] }
    QUERIES << [@type, values.merge('query' => query)]
  end
end
Puppet::Pops::Evaluator::Collectors::ExportedCollector.prepend(RecordedCollector)

# A catalog in the form that core/gate/catalogs.ts compares.
class CatalogWriter
  SENSITIVE = Puppet::Pops::Types::PSensitiveType::Sensitive

  def initialize
    @secrets = []
  end

  def write(catalog)
    containers = catalog.edges.group_by { |edge| edge.target.ref }
    resources = catalog.resources.map do |resource|
      values = resource.to_hash.transform_keys(&:to_s)
      values['exported'] = true if resource.exported
      entry(resource.ref, values, unlogged(resource)).merge(
        tags: resource.tags.sort.join(', '),
        containers: containers.fetch(resource.ref, []).map { |edge| edge.source.ref }.sort.join(', ')
      )
    end
    collectors = RecordedCollector::QUERIES.each_with_index.map do |(type, values), index|
      entry("Collector[#{index + 1}, of exported #{type} resources]", values, []).merge(tags: '', containers: '')
    end
    { environment: catalog.environment.to_s, resources: resources + collectors, secrets: @secrets.uniq }
  end

  private

  # Besides Sensitive values, Puppet logs no user's password, and no content where it is told to show no diff.
  def unlogged(resource)
    names = resource.sensitive_parameters.map(&:to_s)
    names << 'password' if resource.type == 'User' && resource[:password]
    names << 'content' if [false, 'false'].include?(resource[:show_diff]) && resource[:content]
    names
  end

  def entry(ref, values, marked)
    sensitive = marked.dup
    attributes = values.to_h do |name, value|
      known = @secrets.size
      is_secret = marked.include?(name)
      text = literal(value, is_secret) if is_secret || !text?(value)
      sensitive << name if @secrets.size > known
      [name, text ? [is_secret ? "Sensitive(#{text})" : text] : value]
    end
    { ref: ref.scrub, attributes: attributes, sensitive: sensitive }
  end

  def text?(value)
    value.is_a?(String) && value.valid_encoding? && (value.encoding == Encoding::UTF_8 || value.ascii_only?)
  end

  def literal(value, is_secret)
    @secrets << value.to_s.dup.force_encoding('UTF-8').scrub if is_secret && (value.is_a?(String) || value.is_a?(Numeric))
    case value
    when String then text?(value) ? JSON.generate(value) : value.b.inspect
    when nil, :undef then 'undef'
    when Symbol then ":#{value}"
    when Numeric, true, false, Puppet::Resource then value.to_s
    when Array then "[#{value.map { |item| literal(item, is_secret) }.join(', ')}]"
    when Hash then "{#{value.map { |key, item| "#{literal(key, false)} => #{literal(item, is_secret)}" }.join(', ')}}"
    when SENSITIVE then "Sensitive(#{literal(value.unwrap, true)})"
    else rich_literal(value, is_secret)
    end
  end

  # Such as a Deferred or a Timestamp, as it is sent to the agent.
  def rich_literal(value, is_secret)
    data = Puppet::Pops::Serialization::ToDataConverter.convert(value, rich_data: true, local_reference: false)
    literal(rewrapped(data), is_secret)
  end

  def rewrapped(data)
    return data.map { |item| rewrapped(item) } if data.is_a?(Array)
    return data unless data.is_a?(Hash)
    return SENSITIVE.new(data['__pvalue']) if data['__ptype'] == 'Sensitive'

    data.transform_values { |item| rewrapped(item) }
  end
end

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
    RecordedCollector::QUERIES.clear
    catalog = Puppet.override(environments: self, trusted_information: trusted_information(certname, trusted)) do
      requested = facts.values['agent_specified_environment'] || job['facts']['environment'] || 'production'
      compile(node_of(certname, job['document'], facts, requested))
    end
    { kind: 'catalog', catalog: catalog, hasTrustedFacts: !trusted.empty? }
  rescue UnusableFacts => e
    { kind: 'bad-facts', message: e.message.scrub }
  rescue StandardError, ScriptError, SystemStackError => e
    { kind: 'failure', message: e.message.dup.force_encoding('UTF-8').scrub }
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
