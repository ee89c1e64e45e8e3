# Compiles catalogs and looks for classes with the installed Puppet, for as long as stdin has jobs. The arguments are Puppet's settings.
# A job is a line of JSON, and so is its result, on descriptor 3, since a manifest's functions may print to stdout.
# gate/catalogs/workers.ts has their types.
require_relative 'settings'
require_relative 'compiler'

# With storeconfigs on, Puppet would cache these in PuppetDB.
[Puppet::Resource::Catalog, Puppet::Node::Facts].each { |model| model.indirection.cache_class = nil }

RESULTS = IO.new(3, 'w')
RESULTS.sync = true

# Ruby cannot unload a module's code, so one environment's would decide the catalogs of another. Each environment is
# therefore compiled in a fork of its own.
class Forks
  KEPT = 4
  Fork = Struct.new(:pid, :jobs, :results)

  def initialize(compiler)
    @compiler = compiler
    @by_environment = {}
  end

  # Both are lines of JSON.
  def result_of(line)
    name = JSON.parse(line, max_nesting: false)['environment']
    # The one that was used last goes to the end.
    forked = @by_environment[name] = @by_environment.delete(name) || start
    stop(@by_environment.shift.last) if @by_environment.size > KEPT
    forked.jobs.write(line)
    forked.results.gets or abort("its process for the environment #{name} ended")
  end

  private

  def start
    (its_jobs, jobs), (results, its_results) = IO.pipe, IO.pipe
    pid = fork do
      [RESULTS, jobs, results, *@by_environment.values.flat_map { |other| [other.jobs, other.results] }].each(&:close)
      $stdin.reopen(File::NULL)
      its_jobs.each_line { |line| its_results.puts(JSON.generate(@compiler.run(JSON.parse(line, max_nesting: false)))) }
    end
    [its_jobs, its_results].each(&:close)
    Fork.new(pid, jobs, results)
  end

  def stop(forked)
    [forked.jobs, forked.results].each(&:close)
    Process.wait(forked.pid)
  end
end

forks = Forks.new(Compiler.new(ENV.delete('ENCAPI_ONLY_ENVIRONMENT')))
$stdin.each_line { |line| RESULTS.write(forks.result_of(line)) }
