class roles::infra::etcd::k8s {
  notify { "etcd on ports ${::client_ports}": }
}
