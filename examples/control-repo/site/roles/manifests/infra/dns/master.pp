class roles::infra::dns::master {
  notify { "master of ${::zones}": }
}
