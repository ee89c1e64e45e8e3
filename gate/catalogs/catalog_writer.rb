# A catalog in the form that core/gate/catalogs.ts compares.
class CatalogWriter
  SENSITIVE = Puppet::Pops::Types::PSensitiveType::Sensitive

  def initialize
    @secrets = []
  end

  def write(catalog)
    containers = catalog.edges.group_by { |edge| edge.target.ref }
    quiet = quiet_targets(catalog)
    resources = catalog.resources.map do |resource|
      values = resource.to_hash.transform_keys(&:to_s)
      values['exported'] = true if resource.exported
      entry(resource.ref, values, unlogged(resource, quiet)).merge(
        tags: resource.tags.sort.join(', '),
        containers: containers.fetch(resource.ref, []).map { |edge| edge.source.ref }.sort.join(', ')
      )
    end
    collectors = Observed.collectors.map { |each| entry(each.ref, each.effects, []).merge(tags: '', containers: '') }
    { environment: catalog.environment.to_s, resources: resources + collectors, **secrets }
  end

  # Also those that the catalog no longer marks.
  def secrets
    { secrets: @secrets.uniq | texts_in(Observed.sensitive_values), decrypted: texts_in(Observed.decrypted) }
  end

  private

  def texts_in(values)
    @secrets = []
    values.dup.each { |value| literal(value, true) }
    @secrets.uniq
  end

  def shows_no_diff?(resource)
    %w[false no].include?(resource[:show_diff].to_s)
  end

  # The names by which a fragment of puppetlabs-concat can point to a file that shows no diff.
  def quiet_targets(catalog)
    files = catalog.resources.select { |resource| resource.type == 'Concat_file' && shows_no_diff?(resource) }
    files.flat_map { |file| [file.title, file[:path], *file[:tag]] }.compact
  end

  # From the type's Ruby, since what `puppet generate types` writes does not say it.
  def declared_sensitive(resource)
    type = Puppet::Type.type(resource.type.downcase) if resource.builtin_type?
    type ? resource.keys.select { |name| type.attrclass(name)&.method_defined?(:is_sensitive) } : []
  rescue StandardError, ScriptError
    [] # Its Ruby may need what only an agent has.
  end

  # The attributes that Puppet would not log.
  def unlogged(resource, quiet_targets)
    is_quiet = shows_no_diff?(resource) ||
               (resource.type == 'Concat_fragment' && !([resource[:target], *resource[:tag]] & quiet_targets).empty?)
    quiet = is_quiet ? resource.keys & %i[content value] : []
    (resource.sensitive_parameters + declared_sensitive(resource) + quiet).map(&:to_s)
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
    when Hash then "{#{value.map { |key, item| "#{literal(key, false)} => #{literal(item, is_secret && key != '__ptype')}" }.join(', ')}}"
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
