# examples/two-nodes.yaml
roles:
  roles::web:
    default_params: { workers: 4 }
groups:
  sydney:
    match: { certname: "*.syd1.example.net" }
    params: { ntp_server: ntp.syd1.example.net }
nodes:
  web01.syd1.example.net:
    role: roles::web
    environment: production
    params: { rack: b2 }
  web01.akl1.example.net:
    role: roles::web
    environment: production
    params: { workers: 8 }
