# @summary Installs encapi-enc, its settings and optionally the terminus on a compiler. It changes no classification unless `repoint` is true.
#
# @param url One server, or several that are tried in order.
# @param timeout Seconds for all servers together.
# @param class_params Whether Puppet also gets the class parameters that nodes keep back with send_class_params.
# @param puppet_certificate Whether the scripts present this host's Puppet certificate, in place of a token.
# @param ssldir The folder in which Puppet keeps that certificate and its key.
# @param token A compiler token, if reads need one.
# @param token_file A file that holds the token instead.
# @param cacert The CA of an https server.
# @param proxy A proxy for curl to use.
# @param cache_dir Turns the cache on. The class makes this folder, but not its parent.
# @param cache_max_age Seconds for which a cached answer may be used.
# @param autosign Whether to install encapi-autosign too.
# @param terminus Whether to install the node terminus, which `repoint` then chooses in place of encapi-enc.
# @param ruby_load_path The folder for the terminus. It must be on Puppet Server's ruby-load-path.
# @param server_ruby The command that runs a Ruby file as Puppet Server would. It checks the terminus.
# @param repoint Whether to make encapi the classifier in puppet.conf. False leaves puppet.conf as it is.
# @param repoint_autosign Whether to install encapi-autosign and make it the signing policy in puppet.conf.
# @param known_certname A node that encapi must classify before `repoint` changes anything.
# @param service A service, declared elsewhere, to restart when puppet.conf or the terminus in use changes.
# @param user The user that Puppet Server runs as.
# @param group Its group, which may read the settings.
# @param owner The owner of the scripts and the settings.
# @param bin_dir The folder for the scripts.
# @param config_file The settings file. The scripts find another than the default only through ENCAPI_CONFIG.
# @param puppet_conf The server's puppet.conf.
class encapi (
  Variant[Pattern[/\Ahttps?:\/\//], Array[Pattern[/\Ahttps?:\/\//], 1]] $url,
  Optional[Integer[1]] $timeout = undef,
  Boolean $class_params = false,
  Boolean $puppet_certificate = false,
  Pattern[/\A\//] $ssldir = if $facts['aio_agent_version'] { '/etc/puppetlabs/puppet/ssl' } else { '/var/lib/puppet/ssl' },
  Optional[Variant[Sensitive[String[1]], String[1]]] $token = undef,
  Optional[String[1]] $token_file = undef,
  Optional[String[1]] $cacert = undef,
  Optional[String[1]] $proxy = undef,
  Optional[Pattern[/\A\//]] $cache_dir = undef,
  Optional[Integer[0]] $cache_max_age = undef,
  Boolean $autosign = false,
  Boolean $terminus = false,
  Pattern[/\A(\/[\w.-]+)+\z/] $ruby_load_path = if $facts['aio_agent_version'] {
    '/opt/puppetlabs/puppet/lib/ruby/vendor_ruby'
  } else {
    '/usr/lib/ruby/vendor_ruby'
  },
  Array[String[1], 1] $server_ruby = ['puppetserver', 'ruby'],
  Boolean $repoint = false,
  Boolean $repoint_autosign = false,
  Pattern[/\A\w[\w.-]*\z/] $known_certname = $trusted['certname'],
  Optional[String[1]] $service = undef,
  String[1] $user = 'puppet',
  String[1] $group = 'puppet',
  String[1] $owner = 'root',
  Pattern[/\A(\/[\w.-]+)+\z/] $bin_dir = '/opt/bin',
  Pattern[/\A(\/[\w.-]+){2,}\z/] $config_file = '/etc/encapi/enc.conf',
  Pattern[/\A\//] $puppet_conf = if $facts['aio_agent_version'] {
    '/etc/puppetlabs/puppet/puppet.conf'
  } else {
    '/etc/puppet/puppet.conf'
  },
) {
  Exec { path => ['/opt/puppetlabs/bin', '/usr/local/bin', '/usr/bin', '/bin'] }

  # These are no file resources, since the site may declare the same folders.
  $terminus_dir = "${ruby_load_path}/puppet/indirector/node"
  $folders = [$bin_dir, $config_file.regsubst(/\/[^\/]*\z/, '')] + if $terminus { [$terminus_dir] } else { [] }
  exec { 'encapi: make folders':
    command => ['mkdir', '-p'] + $folders,
    unless  => [['ls', '-d'] + $folders],
    umask   => '022',
  }

  # A Puppetfile installs the whole repository, where the scripts are under puppet/.
  $module = module_directory('encapi')
  $scripts = if $autosign or $repoint_autosign { ['encapi-enc', 'encapi-autosign'] } else { ['encapi-enc'] }
  $scripts.each |$script| {
    file { "${bin_dir}/${script}":
      ensure  => file,
      content => file("${module}/${script}", "${module}/puppet/${script}"),
      owner   => $owner,
      mode    => '0755',
      require => Exec['encapi: make folders'],
    }
  }

  $values = {
    'ENCAPI_URL'           => [$url].flatten.join(','),
    'ENCAPI_TIMEOUT'       => $timeout,
    'ENCAPI_CLASS_PARAMS'  => $class_params,
    'ENCAPI_TOKEN'         => if $token =~ Sensitive { $token.unwrap } else { $token },
    'ENCAPI_TOKEN_FILE'    => $token_file,
    'ENCAPI_CLIENT_CERT'   => if $puppet_certificate { "${ssldir}/certs/${trusted['certname']}.pem" },
    'ENCAPI_CLIENT_KEY'    => if $puppet_certificate { "${ssldir}/private_keys/${trusted['certname']}.pem" },
    'ENCAPI_CACERT'        => $cacert,
    'ENCAPI_PROXY'         => $proxy,
    'ENCAPI_CACHE_DIR'     => $cache_dir,
    'ENCAPI_CACHE_MAX_AGE' => $cache_max_age,
  }
  # A shell reads the file, so each value stands in single quotes.
  $lines = $values.filter |$_, $value| { $value != undef }.map |$name, $value| {
    "${name}='${String($value).regsubst("'", "'\"'\"'", 'G')}'\n"
  }
  $enc = "${bin_dir}/encapi-enc"
  $proposed = "${config_file}.proposed"
  file {
    default:
      content => Sensitive("# Managed by Puppet's class encapi.\n${lines.join}"),
      owner   => $owner,
      group   => $group,
      mode    => '0640',
      require => File[$enc],
    ;
    $config_file:
      ensure => file,
    ;
    $proposed:
      ensure => if $repoint { file } else { absent },
    ;
  }

  $terminus_file = "${terminus_dir}/encapi.rb"
  $proposed_terminus = "${terminus_file}.proposed"
  if $terminus {
    file {
      default:
        content => file("${module}/lib/puppet/indirector/node/encapi.rb"),
        owner   => $owner,
        mode    => '0644',
        require => Exec['encapi: make folders'],
      ;
      $terminus_file:
        ensure => file,
      ;
      $proposed_terminus:
        ensure => if $repoint { file } else { absent },
      ;
    }
  }

  if $cache_dir {
    file { $cache_dir:
      ensure => directory,
      owner  => $user,
      group  => $group,
      mode   => '0700',
    }
  }

  # Puppet's own command edits puppet.conf, so the module depends on no other.
  # It makes the parents of these four folders, which for the server's user would lie in a home that may not exist.
  $confdir = $puppet_conf.regsubst(/\/[^\/]*\z/, '')
  $where = ['--section=server', "--config=${puppet_conf}"] + ['conf', 'code', 'var', 'log'].map |$name| { "--${name}dir=${confdir}" }
  $prints = ['sh', '-c', 'expected=$1 && shift && test "$(puppet config print "$@")" = "$expected"', 'sh']
  $restart = $service.then |$name| { Service[$name] }

  # A compiler whose classifier fails gives out no catalog, not even the one that would repair it. So no new settings,
  # terminus or puppet.conf are put in force before a lookup has worked for the server's user.
  $trial = { environment => ["ENCAPI_CONFIG=${proposed}", 'ENCAPI_PROBE=1', 'HOME=/'], cwd => '/', user => $user }
  $same_and = ['sh', '-c', 'cmp -s "$1" "$2" && shift 2 && "$@"', 'sh']

  if $repoint and $terminus {
    $is_repointed = $prints + ['encapi', 'node_terminus'] + $where
    exec { 'encapi: try the terminus as the server':
      command => $server_ruby + [$proposed_terminus, $known_certname],
      unless  => [$same_and + [$proposed, $config_file] + $same_and + [$proposed_terminus, $terminus_file] + $is_repointed],
      require => File[$proposed, $proposed_terminus],
      *       => $trial,
    }
    -> File[$config_file, $terminus_file]
    -> exec { 'encapi: repoint node_terminus':
      command => ['puppet', 'config', 'set', 'node_terminus', 'encapi'] + $where,
      unless  => [$is_repointed],
      notify  => $restart,
    }
    if $restart {
      File[$terminus_file] ~> $restart
    }
  } elsif $repoint {
    $is_repointed = $prints + ["external_nodes = ${enc}\nnode_terminus = exec", 'external_nodes', 'node_terminus'] + $where
    $set = 'puppet config set external_nodes "$0" "$@" && puppet config set node_terminus exec "$@"'
    exec { 'encapi: look a node up as the server':
      command => [$enc, $known_certname],
      unless  => [$same_and + [$proposed, $config_file] + $is_repointed],
      require => File[$proposed],
      *       => $trial,
    }
    -> File[$config_file]
    -> exec { 'encapi: repoint external_nodes':
      command => ['sh', '-c', $set, $enc] + $where,
      unless  => [$is_repointed],
      notify  => $restart,
    }
  }

  if $repoint_autosign {
    $policy = "${bin_dir}/encapi-autosign"
    exec { 'encapi: repoint autosign':
      command => ['puppet', 'config', 'set', 'autosign', $policy] + $where,
      unless  => [$prints + [$policy, 'autosign'] + $where],
      require => File[$policy, $config_file],
      notify  => $restart,
    }
  }
}
