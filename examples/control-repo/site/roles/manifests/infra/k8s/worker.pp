class roles::infra::k8s::worker (String $runtime, String $version) {
  notify { "worker of ${::cluster} in rack ${::rack}: ${$::max_pods + 0} pods, ${runtime}, Kubernetes ${version}": }
}
