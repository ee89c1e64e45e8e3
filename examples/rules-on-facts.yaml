# yaml-language-server: $schema=../docs/inventory.schema.json
# Rules for the nodes of inventory.yaml. facts.json has their facts, as PuppetDB gives them.
stack: rules

groups:
  el9:
    description: Every host on release 9 or later of the Red Hat family
    match: { facts: { os.family: RedHat, os.release.major: { at_least: 9 } } }
    params: { package_tool: dnf }
  autoscaled:
    description: Workers whose certificate says what they are
    match: { trusted: { extensions.pp_role: worker } }
    priority: 5
    admit: { role: "roles::infra::k8s::worker", environment: production }

nodes: {}
