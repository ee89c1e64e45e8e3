require 'json'

# The certnames of the nodes that get a role, sorted. It fails the compile rather than give a list that may be short.
#
# @example
#   $peers = encapi::members('roles::infra::etcd::k8s', 'production')
Puppet::Functions.create_function(:'encapi::members', Puppet::Functions::InternalFunction) do
  # @param role The name of the role.
  # @param environment Only nodes that are declared to be in this environment.
  dispatch :members do
    cache_param
    param 'String[1]', :role
    optional_param 'String[1]', :environment
    return_type 'Array[String[1]]'
  end

  # The cache lasts for one compile, so all of a catalog sees the same list.
  def members(cache, *arguments)
    cache.retrieve(self)[arguments] ||= ask(arguments).freeze
  end

  # The module's own encapi-enc asks, so that the settings and the order of servers are those of lookups. Puppet Server
  # also hides its environment from Ruby code, but not from programs.
  def ask(arguments)
    script = File.expand_path('../../../../../encapi-enc', File.realpath(__FILE__))
    output = Puppet::Util::Execution.execute(['/bin/sh', script, '--members', *arguments], failonfail: false, combine: false)
    raise Puppet::Error, "encapi::members: #{output.strip.delete_prefix('# encapi-enc: ')}" unless output.exitstatus == 0

    JSON.parse(output.to_s).fetch('members')
  end
end
