# Notes what happens during one compile that its catalog does not show.
require 'puppet/parser/relationship'

module Observed
  class << self
    attr_reader :collectors, :sensitive_values, :functions

    # A function's instance lives as long as its environment. Made new, it remembers nothing of this compile, as on a
    # compiler that caches no environments.
    def reset
      @functions&.each_key do |function|
        arguments = %i[@closure_scope @loader].map { |name| function.instance_variable_get(name) }
        function.instance_variables.each { |name| function.remove_instance_variable(name) }
        function.send(:initialize, *arguments)
      end
      @collectors = []
      @sensitive_values = []
      @functions = {}.compare_by_identity
    end
  end
  reset

  module Function
    def call(*)
      Observed.functions[self] = true
      super
    end
    ruby2_keywords :call if respond_to?(:ruby2_keywords, true)
  end

  module Sensitive
    def initialize(value)
      Observed.sensitive_values << value
      super
    end
  end

  # It collects nothing, since that would need PuppetDB. What it would ask for and set is compared instead.
  module Collector
    attr_reader :ref, :relationships

    def initialize(*)
      super
      @relationships = []
      @ref = "Collector[#{Observed.collectors.push(self).size}, of exported #{@type} resources]"
    end

    def evaluate
      false
    end

    def effects
      values = ->(parameters) { parameters.to_h { |parameter| [parameter.name.to_s, parameter.value] } }
      defaults = values.call(scope.lookupdefaults(@type).values)
      overrides = values.call(self.overrides ? self.overrides[:parameters] : [])
      { 'query' => @equery, 'defaults' => defaults, 'relationships' => relationships, 'in' => scope.resource.ref }.merge(overrides)
    end
  end

  module Relationship
    def evaluate(catalog)
      sides = [source, target].map { |side| [side].flatten }
      text = sides.map { |side| side.map { |each| name_of(each) }.join(', ') }.join(" #{param_name} ")
      sides.flatten.grep(Collector).each { |collector| collector.relationships << text }
      super
    end

    private

    def name_of(side)
      return side.ref if side.is_a?(Collector)

      side.respond_to?(:collected) ? side.collected.keys.join(', ') : side.to_s
    end
  end

  Puppet::Pops::Functions::Function.prepend(Function)
  Puppet::Pops::Types::PSensitiveType::Sensitive.prepend(Sensitive)
  Puppet::Pops::Evaluator::Collectors::ExportedCollector.prepend(Collector)
  Puppet::Parser::Relationship.prepend(Relationship)
end
