roles::infra::k8s::worker::runtime: docker
roles::infra::k8s::worker::version: "1.30"
