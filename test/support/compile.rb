# Compiles catalogs with real Puppet, in one process. The arguments are Puppet's settings.
# stdin: a JSON list of {certname, enc}, where enc is the value for external_nodes.
# stdout: for each, {environment, classes, resources, edges} or {error}.
require 'json'
require 'puppet'

Puppet.initialize_settings(ARGV + ['--node_terminus=exec'])
Puppet::Node.indirection.terminus_class = :exec

# The same text under any locale.
def inspected(value)
  locale = Encoding.default_external
  Encoding.default_external = Encoding::UTF_8
  value.inspect
ensure
  Encoding.default_external = locale
end

def compile(certname, enc)
  Puppet[:certname] = certname
  Puppet::SSL::Base.validate_certname(certname)
  Puppet[:external_nodes] = enc
  # Given facts keep Facter from running.
  facts = Puppet::Node::Facts.new(certname, { 'clientcert' => certname })
  node = Puppet::Node.indirection.find(certname, environment: 'agents_choice', facts: facts)
  raise 'the ENC printed nothing' unless node

  catalog = Puppet::Parser::Compiler.compile(node).to_resource
  {
    environment: catalog.environment.to_s,
    classes: catalog.classes.map(&:to_s).uniq,
    resources: catalog.resources.map { |resource| "#{resource.ref} #{inspected(resource.to_hash)}" },
    edges: catalog.edges.map(&:to_s),
  }
rescue StandardError, ScriptError => e
  { error: e.message.scrub }
end

Puppet.override(Puppet.base_context(Puppet.settings)) do
  jobs = JSON.parse($stdin.read.force_encoding('UTF-8'))
  print JSON.generate(jobs.map { |job| compile(job['certname'], job['enc']) }, ascii_only: true)
end
