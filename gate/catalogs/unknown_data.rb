# Notes when a compile reads what a Puppet Server has and the gate does not. The compile gets stand-ins for that data.
require 'erb'
require 'set'

module UnknownData
  # `$settings::certname` and `$settings::external_nodes` are the worker's own, whichever puppet.conf it has.
  UNKNOWN_SETTING = ARGV.any?(/\A--confdir=/) ? /\A(?:::)?settings::(?:certname|external_nodes|all_local)\z/ : /\A(?:::)?settings::/

  class << self
    # Pairs of a reason, as core/gate/unproved.ts names it, and the name of what was read.
    attr_reader :reads
    # The paths of the hashes in the facts that the compile has gone through, and whose order is not known.
    attr_reader :iterated_facts

    def reset
      @reads = Set.new
      @iterated_facts = Set.new
      @fact_paths = {}.compare_by_identity
      @texts = {}.compare_by_identity
      @hashes = {}.compare_by_identity
    end

    def watch_trusted(trusted, unknown_keys)
      return trusted if unknown_keys.empty?

      unknown_keys.each { |key| watch(trusted[key], 'trustedData', "$trusted['#{key}']") { true } }
      watch(trusted, 'trustedData', '$trusted') { |key| unknown_keys.include?(key) }
    end

    def watch_order(value, path = [])
      case value
      when Array then value.each_with_index { |item, index| watch_order(item, [*path, index]) }
      when Hash
        value.each { |key, item| watch_order(item, [*path, key]) }
        @fact_paths[value.extend(WatchedHash)] = path if value.size > 1
      end
    end

    # What the block does with the hash is no read of its order.
    def in_any_order(hash)
      path = @fact_paths.delete(hash)
      yield
    ensure
      @fact_paths[hash] = path if path
    end

    def watch_copy(hash, copy)
      @fact_paths[copy.extend(WatchedHash)] = @fact_paths[hash] if @fact_paths.key?(hash)
      copy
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
    def read_hash(hash, keys = nil, in_order: keys.nil?)
      path = @fact_paths[hash]
      @iterated_facts << path if path && in_order && !checking_type?
      reason, name, is_unknown = @hashes[hash]
      return unless reason

      @reads << [reason, name] unless keys
      keys&.select(&is_unknown)&.each { |key| @reads << [reason, "#{name}['#{key}']"] }
    end

    private

    # Puppet goes through a hash to find or check its type, which no order changes.
    def checking_type?
      caller(1, 12).find { |place| !place.start_with?(__FILE__) }&.match?(%r{/pops/types/(?:type_calculator\.rb|.*instance\?'\z)})
    end

    def watch(hash, reason, name, &is_unknown)
      @hashes[hash] = [reason, name, is_unknown]
      hash.extend(WatchedHash)
    end
  end
  reset

  # Every method of a Hash reads all of it, but for those that ask for a key.
  module WatchedHash
    BY_KEY = %i[[] fetch dig key? has_key? include? member?].freeze
    IN_ANY_ORDER = %i[size length empty? ==].freeze

    (Hash.public_instance_methods(false) + %i[dup clone] - %i[freeze hash eql?]).each do |name|
      define_method(name) do |*arguments, &block|
        # Before it renders a template, Puppet compares each variable with :undef.
        next false if name == :== && arguments.first.is_a?(Symbol)

        keys = arguments.take(1) if BY_KEY.include?(name)
        UnknownData.read_hash(self, keys, in_order: !keys && !IN_ANY_ORDER.include?(name))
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
  module Merging
    %i[merge merge! update replace].each do |name|
      define_method(name) do |*others, &block|
        others.each { |other| UnknownData.read_hash(other) }
        super(*others, &block)
      end
    end
  end

  # Puppet copies what it passes to a class, a resource or a function of its older API.
  module Converter
    def convert_Hash(hash, *)
      UnknownData.watch_copy(hash, UnknownData.in_any_order(hash) { super })
    end
  end

  # With a regular expression, the operator `in` sets $0 to the first key that matches.
  module Inclusion
    def include_Hash(hash, wanted, *)
      wanted.is_a?(Regexp) ? super : UnknownData.in_any_order(hash) { super }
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
      [UnknownData.reads, UnknownData.iterated_facts].each(&:clear)
    end
  end

  Puppet::Parser::Scope.prepend(Scope)
  Puppet::Parser::Compiler.prepend(Compiler)
  Puppet::Pops::Evaluator::Runtime3Converter.prepend(Converter)
  Puppet::Pops::Evaluator::CompareOperator.prepend(Inclusion)
  Hash.prepend(Merging)
  ERB.prepend(Template)
end
