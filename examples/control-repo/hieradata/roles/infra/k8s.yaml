roles::infra::k8s::worker::runtime: cri-o
roles::infra::k8s::worker::version: "1.33"
