# Records of every kind that version 2 of inventories can declare.
stack: default
roles:
  roles::web:
    description: Web server
    default_params: { ports: { 443: https, 80: http }, ratio: 0.5 }
    classes: { profiles::base: { level: 2 } }
groups:
  sydney:
    match: { params: { address: { in_subnet: 198.18.30.0/24 } } }
    params: { region: syd1, acl: { office: allow, everyone: deny } }
    classes: { ntp: { server: t1, iburst: true } }
  burst:
    match: { certname: "wrk-*.example.net" }
    admit: { role: roles::web, environment: production }
nodes:
  web.example.net:
    role: roles::web
    environment: production
    params: { address: 198.18.30.5, timeout: !!float 30.0, serial: 9007199254740993 }
  ordered.example.net:
    role: roles::web
    environment: production
    classes: [zz, { aa: { x: 1 } }]
  verbatim.example.net:
    role: null
    verbatim: true
    params: { zone: b, address: 198.18.30.6 }
    classes: { ntp: { server: own } }
  held.example.net: { role: null, verbatim: true }
  testing.example.net: { role: roles::web, environment: testing, verbatim: true }
