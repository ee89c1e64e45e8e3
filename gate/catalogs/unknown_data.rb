# Notes when a compile reads what a Puppet Server has and the gate does not. The compile gets stand-ins for that data.
require 'erb'
require 'set'

module UnknownData
  # `$settings::certname` and `$settings::external_nodes` are the worker's own, whichever puppet.conf it has.
  UNKNOWN_SETTING = ARGV.any?(/\A--confdir=/) ? /\A(?:::)?settings::(?:certname|external_nodes|all_local)\z/ : /\A(?:::)?settings::/

  class << self
    # Pairs of a reason, as core/gate/unproved.ts names it, and the name of what was read.
    attr_reader :reads

    def reset
      @reads = Set.new
      @texts = {}.compare_by_identity
      @hashes = {}.compare_by_identity
    end

    def watch_trusted(trusted, unknown_keys)
      return trusted if unknown_keys.empty?

      unknown_keys.each { |key| watch(trusted[key], 'trustedData', "$trusted['#{key}']") { true } }
      watch(trusted, 'trustedData', '$trusted') { |key| unknown_keys.include?(key) }
    end

    def add_server_facts(node)
      facts = { 'serverversion' => Puppet.version, 'servername' => Puppet[:certname], 'serverip' => '127.0.0.1', 'serverip6' => '::1' }
      facts['serverimplementation'] = Puppet.implementation if Puppet.respond_to?(:implementation)
      facts = facts.transform_values(&:dup)
      facts.each { |name, text| @texts[text] = name }
      node.add_server_facts(facts)
      watch(node.server_facts, 'serverFacts', '$server_facts') { |key| key != 'environment' }
    end

    # A variable of the same name in a class, such as apache::vhost's $servername, has another object as its value.
    def read_variable(value)
      name = @texts[value]
      @reads << ['serverFacts', "$#{name}"] if name
    end

    # Without keys, the whole hash is read.
    def read_hash(hash, keys = nil)
      reason, name, is_unknown = @hashes[hash]
      return unless reason

      @reads << [reason, name] unless keys
      keys&.select(&is_unknown)&.each { |key| @reads << [reason, "#{name}['#{key}']"] }
    end

    private

    def watch(hash, reason, name, &is_unknown)
      @hashes[hash] = [reason, name, is_unknown]
      hash.extend(WatchedHash)
    end
  end
  reset

  # Every method of a Hash reads all of it, but for those that ask for a key.
  module WatchedHash
    BY_KEY = %i[[] fetch dig key? has_key? include? member?].freeze

    (Hash.public_instance_methods(false) - %i[freeze hash eql?]).each do |name|
      define_method(name) do |*arguments, &block|
        # Before it renders a template, Puppet compares each variable with :undef.
        next false if name == :== && arguments.first.is_a?(Symbol)

        UnknownData.read_hash(self, BY_KEY.include?(name) ? arguments.take(1) : nil)
        super(*arguments, &block)
      end
      ruby2_keywords name if respond_to?(:ruby2_keywords, true)
    end
  end

  module Scope
    def lookupvar(name, *)
      value = super
      UnknownData.read_variable(value)
      UnknownData.reads << ['settings', "$#{name}"] if UNKNOWN_SETTING.match?(name)
      value
    end
  end

  # Ruby merges one hash into another without calling a method of it.
  module Evaluator
    def concatenate(left, right)
      UnknownData.read_hash(right)
      super
    end
  end

  # Nothing can observe the read of an instance variable, so a template that is rendered reads every one that it names.
  module Template
    def result(context = nil)
      template = context&.receiver
      if template.is_a?(Puppet::Parser::TemplateWrapper)
        names = src.match?(/\bto_hash\b|instance_variable/) ? template.instance_variables : src.scan(/@server\w+/)
        names.each { |name| UnknownData.read_variable(template.instance_variable_get(name)) }
      end
      context ? super : super()
    end
  end

  # Puppet walks through the data as it sets the variables, which is not a read of the code.
  module Compiler
    private

    def set_node_parameters
      super
      UnknownData.reads.clear
    end
  end

  Puppet::Parser::Scope.prepend(Scope)
  Puppet::Parser::Compiler.prepend(Compiler)
  Puppet::Pops::Evaluator::EvaluatorImpl.prepend(Evaluator)
  ERB.prepend(Template)
end
