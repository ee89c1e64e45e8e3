# yaml-language-server: $schema=../docs/inventory.schema.json
environments: [production, development, testing]

roles:
  roles::infra::k8s::controller:
    description: Kubernetes control plane
    default_params: { cluster: au-syd1 }
  roles::infra::k8s::worker:
    description: Kubernetes worker
    default_params: { cluster: au-syd1, max_pods: 110 }
  roles::infra::etcd::k8s:
    description: etcd for Kubernetes
    default_params: { cluster: au-syd1, client_ports: "2379,2380" }
  roles::infra::dns::master:
    description: Authoritative DNS
  roles::infra::storage::vault:
    description: Vault

nodes:
  k8sctl01.main.example.net:
    role: roles::infra::k8s::controller
    environment: production
    params: { rack: a1 }
  k8swrk01.main.example.net:
    role: roles::infra::k8s::worker
    environment: production
    params: { rack: b2 }
    verbatim: true # sends the class parameters, whatever the compilers' setting
    classes:
      profiles::puppet::agent: { version: "7.34.0", openvox_enable: true }
  k8swrk02.main.example.net:
    role: roles::infra::k8s::worker
    environment: development
    params: { rack: b3, gpu: true, max_pods: 32 }
  etcd01.main.example.net: { role: "roles::infra::etcd::k8s", environment: production, params: { rack: a1 } }
  etcd02.main.example.net: { role: "roles::infra::etcd::k8s", environment: production, params: { rack: b2 } }
  etcd03.main.example.net: { role: "roles::infra::etcd::k8s", environment: production, params: { rack: c3 } }
  ns1.main.example.net:
    role: roles::infra::dns::master
    environment: production
    params:
      zones: [main.example.net, mgmt.example.net]
  vault01.main.example.net:
    role: roles::infra::storage::vault
    environment: production
  vault02.main.example.net:
    role: roles::infra::storage::vault
    environment: testing
