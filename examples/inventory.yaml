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

groups:
  sydney:
    match: { params: { address: { in_subnet: [198.18.30.0/24, "2001:db8:30::/48"] } } }
    params: { region: syd1, country: au }
    classes:
      profiles::ntp: { server: ntp.syd1.example.net }
  auckland:
    match: { params: { address: { in_subnet: 198.18.40.0/24 } } }
    params: { region: akl1, country: nz }
    classes:
      profiles::ntp: { server: ntp.akl1.example.net }
  burst:
    description: Autoscaled workers, which no inventory lists
    match: { certname: "wrk-*.syd1.example.net" }
    admit: { role: "roles::infra::k8s::worker", environment: production }
    params: { region: syd1, country: au, max_pods: 64 }

defaults:
  environment: production

nodes:
  k8sctl01.main.example.net:
    role: roles::infra::k8s::controller
    params: { rack: a1, address: 198.18.30.11 }
  k8swrk01.main.example.net:
    role: roles::infra::k8s::worker
    params: { rack: b2, address: 198.18.30.21 }
    classes:
      profiles::puppet::agent: { version: "7.34.0", openvox_enable: true }
  k8swrk02.main.example.net:
    role: roles::infra::k8s::worker
    environment: development
    params: { rack: b3, address: "2001:db8:30::22", gpu: true, max_pods: 32 }
  etcd01.main.example.net: { role: "roles::infra::etcd::k8s", params: { rack: a1, address: 198.18.30.31 } }
  etcd02.main.example.net: { role: "roles::infra::etcd::k8s", params: { rack: b2, address: 198.18.30.32 } }
  etcd03.main.example.net: { role: "roles::infra::etcd::k8s", params: { rack: c3, address: 198.18.40.33 } }
  ns1.main.example.net:
    role: roles::infra::dns::master
    params:
      address: 198.18.40.53
      zones: [main.example.net, mgmt.example.net]
  vault01.main.example.net:
    role: roles::infra::storage::vault
    params: { address: 198.18.30.41 }
  vault02.main.example.net:
    role: roles::infra::storage::vault
    environment: testing
    params: { address: 198.18.40.42 }
