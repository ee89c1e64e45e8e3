# Every Ruby that the tests start loads this first. It cuts the time that Puppet takes to start, and changes no code.
module QuickStart
  CACHE = File.expand_path("../../node_modules/.cache/ruby-#{RUBY_VERSION}", __dir__)
  INSTALLED = %r{\A/(?:usr|opt|var/lib/gems)/}
  Code = RubyVM::InstructionSequence

  class << self
    attr_accessor :only_to_list

    # An installed library is compiled once. For any other file this is nil, and Ruby compiles it as usual.
    def compiled(path)
      return Code.compile('') if only_to_list && File.identical?(path, only_to_list)
      return unless path.match?(INSTALLED)

      cached = "#{CACHE}/#{path.tr('/', '%')}-#{File.mtime(path).to_i}"
      return Code.load_from_binary(File.binread(cached)) if File.exist?(cached)

      Code.compile_file(path).tap { |code| store(cached, code) }
    end

    def store(cached, code)
      [File.dirname(CACHE), CACHE].each { |folder| Dir.mkdir(folder) unless Dir.exist?(folder) }
      File.binwrite("#{cached}.#{Process.pid}", code.to_binary)
      File.rename("#{cached}.#{Process.pid}", cached)
    rescue SystemCallError
      nil # Some tests run Ruby as a user who may not write there.
    end
  end

  Code.define_singleton_method(:load_iseq) { |path| QuickStart.compiled(path) }

  # Puppet adds each file that it autoloads to this list, and each time Ruby 3.1 resolves all paths in it again.
  # A `require` that evaluates nothing adds the file without that.
  $LOADED_FEATURES.define_singleton_method(:<<) do |path|
    next super(path) unless path.end_with?('.rb') && File.file?(path)

    QuickStart.only_to_list = path
    require path
    self
  ensure
    QuickStart.only_to_list = nil
  end
end
