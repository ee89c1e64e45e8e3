# Loads Puppet with the settings of a Puppet Server on this machine. The arguments override them.
Encoding.default_external = Encoding::UTF_8
require 'json'
require 'puppet'

# For any user but root, Puppet would look in the home folder. Puppet Server is told to use the system's folders.
Puppet::Util::RunMode.prepend(Module.new { define_method(:which_dir) { |system, _user| File.expand_path(system) } })

Puppet.settings.preferred_run_mode = :server
Puppet.initialize_settings(ARGV)
Puppet.settings.initialize_app_defaults(Puppet::Settings.app_defaults_for_run_mode(Puppet::Util::RunMode[:server]))
Puppet::Util::Log.close_all
