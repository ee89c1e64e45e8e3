roles::infra::k8s::worker::runtime: containerd
