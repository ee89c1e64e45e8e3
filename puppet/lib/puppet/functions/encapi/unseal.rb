# Decrypts an `ENC[PKCS7,...]` value on the compiler, with the eyaml key that its Hiera uses.
#
# @example
#   file { '/etc/app/password': content => encapi::unseal($db_password) }
Puppet::Functions.create_function(:'encapi::unseal', Puppet::Functions::InternalFunction) do
  include Puppet::Pops::Lookup::Interpolation

  # @param value Text that holds `ENC[...]`, as hiera-eyaml writes it.
  # @param options The options of an eyaml level, such as `pkcs7_private_key`, for a key that no hiera.yaml names.
  dispatch :unseal do
    scope_param
    param 'Variant[String, Sensitive[String]]', :value
    optional_param 'Hash[String[1], Any]', :options
    return_type 'Sensitive[String]'
  end

  def unseal(scope, value, options = nil)
    refuse('it needs the gem hiera-eyaml on the compiler') unless Puppet.features.hiera_eyaml?
    %w[encryptor utils options parser/parser].each { |part| require "hiera/backend/eyaml/#{part}" }

    text = value.is_a?(String) ? value : value.unwrap
    refuse('the value is not encrypted; give it as ENC[PKCS7,...]') unless text.include?('ENC[')
    keys = options ? [options] : keys_of_hiera(scope)
    refuse('no hiera.yaml has a level with pkcs7_private_key; give the options as a second argument') if keys.empty?

    reasons = keys.map do |key|
      return Puppet::Pops::Types::PSensitiveType::Sensitive.new(decrypt(text, key))
    rescue StandardError => e
      "#{key['pkcs7_private_key'] || 'the given key'}: #{e.message}"
    end
    refuse("cannot decrypt the value with #{reasons.join('; nor with ')}")
  end

  def refuse(reason)
    raise Puppet::Error, "encapi::unseal: #{reason}"
  end

  # With the wrong private key OpenSSL decrypts with a random one instead, and about one time in 256 that gives random
  # bytes and no error. Two results are equal only with the right key.
  def decrypt(text, key)
    first, second = Array.new(2) { decrypt_once(text, key) }
    raise 'it was encrypted for another key' unless first == second

    utf8 = first.dup.force_encoding(Encoding::UTF_8)
    raise 'it is not UTF-8 text; encode it as Base64 before you encrypt it' unless utf8.valid_encoding?

    # As Hiera does.
    utf8.chomp
  end

  def decrypt_once(text, key)
    Hiera::Backend::Eyaml::Options.set(key)
    tokens = Hiera::Backend::Eyaml::Parser::ParserFactory.hiera_backend_parser.parse(text)
    # The parser passes on whatever it does not recognise, as if it were clear text.
    passed_on = tokens.grep(Hiera::Backend::Eyaml::Parser::NonMatchToken).map(&:match).join
    raise 'its ENC[...] is cut off or damaged' if passed_on.include?('ENC[')

    tokens.map { |token| token.to_plain_text.b }.join
  rescue OpenSSL::PKCS7::PKCS7Error
    raise 'it was encrypted for another key, or is damaged'
  end

  # The options of each eyaml level in the environment's hiera.yaml, then in the global one.
  def keys_of_hiera(scope)
    folder = scope.environment.configuration&.path_to_env
    files = [folder && File.join(folder, 'hiera.yaml'), Puppet[:hiera_config]].select { |file| file && File.file?(file) }
    levels = files.flat_map { |file| options_in(Puppet::Util::Yaml.safe_load_file(file, [Symbol]) || {}) }
    keys = levels.select { |options| options.is_a?(Hash) && options.keys.any?(/pkcs7_.*private_key/) }
    interpolate(keys, Puppet::Pops::Lookup::Invocation.new(scope), false).uniq
  end

  # Version 5 has options for each level and as defaults. Version 3 has them under `eyaml`.
  def options_in(config)
    config = Puppet::Pops::Lookup::HieraConfig.symkeys_to_string(config)
    levels = [*config['hierarchy'], config['defaults']].grep(Hash)
    levels.map { |level| level['options'] } << config['eyaml']
  end
end
