class roles::infra::k8s::controller {
  notify { "controller of ${::cluster}": }
}
