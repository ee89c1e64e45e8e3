# A host's facts, from a file of Puppet's cache or from PuppetDB.
module GivenFacts
  class Unusable < StandardError; end

  module_function

  # The environment that the host's agent asks for, if that is known.
  def agents_choice(facts, given)
    facts.values['agent_specified_environment'] || given['environment']
  end

  def read(given, certname)
    stored = given['json'] ? from_puppetdb(given['json']) : from_file(given['file'])
    name, values = stored.is_a?(Hash) && stored['values'].is_a?(Hash) ? stored.values_at('name', 'values') : [nil, stored]
    raise Unusable, "they are those of #{name}" if name && name != certname
    raise Unusable, 'there are none' unless values.is_a?(Hash) && !(values.keys - %w[trusted name values]).empty?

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
    raise Unusable, "#{path} cannot be read (#{e.class})"
  end
end
