# Notes what happens during one compile that its catalog does not show.
require 'puppet/parser/relationship'
require 'puppet/pops/lookup/data_dig_function_provider'
require 'puppet/pops/lookup/lookup_key_function_provider'

module Observed
  class << self
    attr_reader :collectors, :virtual_collectors, :sensitive_values, :decrypted, :functions, :errors

    # A function's instance lives as long as its environment. Made new, it remembers nothing of this compile, as on a
    # compiler that caches no environments.
    def reset
      @functions&.each_key do |function|
        arguments = %i[@closure_scope @loader].map { |name| function.instance_variable_get(name) }
        function.instance_variables.each { |name| function.remove_instance_variable(name) }
        function.send(:initialize, *arguments)
      end
      @collectors = []
      @virtual_collectors = []
      @errors = []
      @sensitive_values = []
      @decrypted = []
      @functions = {}.compare_by_identity
    end

    def values_of(parameters)
      parameters.to_h { |parameter| [parameter.name.to_s, parameter.value] }
    end
  end
  reset

  module Function
    def call(*arguments)
      Observed.functions[self] = true
      Observed.decrypted.concat(arguments.grep(Sensitive)) if self.class.name == 'unwrap'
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

  # A catalog does not mark what eyaml has decrypted.
  module Decrypted
    def to_plain_text
      super.tap { |text| Observed.decrypted << text << text.chomp }
    end
  end

  # Such a backend of Hiera reads a store such as Vault, or decrypts. Only eyaml's shows which of its values were secrets.
  module Backend
    def invoke_with_location(_invocation, _location, key, _merge)
      super.tap { |value| Observed.decrypted << value unless key.to_s == 'lookup_options' || full_name.include?('eyaml') }
    end
  end

  # It collects nothing, since that would need PuppetDB. What it would ask for and set is compared instead.
  module Collector
    attr_reader :ref, :relationships

    def initialize(*)
      super
      @relationships = []
      @ref = "Collector[#{Observed.collectors.push(self).size}, of exported #{@type} resources]"
      is_defined = scope.environment.known_resource_types.find_definition(@type)
      UnknownData.reads << ['collectedDefinition', @type] if is_defined
    end

    def type_name
      @type
    end

    def evaluate
      false
    end

    def effects
      defaults = Observed.values_of(scope.lookupdefaults(@type).values)
      effects = { 'query' => @equery, 'defaults' => defaults, 'relationships' => relationships, 'in' => scope.resource.ref }
      later = Observed.virtual_collectors.select { |each| each.type_name == @type }.map(&:effects)
      effects['virtual collectors'] = later unless later.empty?
      effects.merge(Observed.values_of(overrides ? overrides[:parameters] : []))
    end
  end

  # A collector of virtual resources also changes those that were collected from other hosts.
  module VirtualCollector
    attr_reader :type_name, :relationships

    def note(type_name, query)
      @type_name = type_name
      @noted_query = query
      @relationships = []
      Observed.virtual_collectors << self
    end

    def effects
      [@noted_query, Observed.values_of(overrides ? overrides[:parameters] : []), relationships]
    end
  end

  module CollectorTransformer
    def transform(expression, scope)
      collector = super
      return collector unless collector.is_a?(VirtualCollector)

      type_name = Puppet::Resource.new(expression.type_expr.value, 'any').type
      collector.note(type_name, match_unless_nop(expression.query, scope))
      collector
    end
  end

  module Relationship
    def evaluate(catalog)
      sides = [source, target].map { |side| [side].flatten }
      text = sides.map { |side| side.map { |each| name_of(each) }.join(', ') }.join(" #{param_name} ")
      sides.flatten.each { |side| side.relationships << text if side.is_a?(Collector) || side.is_a?(VirtualCollector) }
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
  Puppet::Pops::Lookup::LookupKeyFunctionProvider.prepend(Backend)
  Puppet::Pops::Lookup::DataDigFunctionProvider.prepend(Backend)
  Puppet::Pops::Evaluator::Collectors::ExportedCollector.prepend(Collector)
  Puppet::Pops::Evaluator::Collectors::CatalogCollector.prepend(VirtualCollector)
  Puppet::Pops::Evaluator::CollectorTransformer.prepend(CollectorTransformer)
  Puppet::Parser::Relationship.prepend(Relationship)

  # hiera-eyaml is loaded only by a compile that needs it.
  TracePoint.new(:end) do |trace|
    next unless Module.instance_method(:name).bind(trace.self).call == 'Hiera::Backend::Eyaml::Parser::EncToken'

    trace.self.prepend(Decrypted)
    trace.disable
  end.enable

  Puppet::Util::Log.newdesttype(:observed) do
    define_method(:handle) { |message| Observed.errors << message.to_s if message.level == :err }
  end
  Puppet::Util::Log.newdestination(:observed)
end
