version: 5
defaults:
  datadir: hieradata
  data_hash: yaml_data
hierarchy:
  - name: The node, its role, the role's parent, and everyone
    paths:
      - "nodes/%{trusted.certname}.yaml"
      - "%{::enc_role_path}.yaml"
      - "%{::enc_role_parent}.yaml"
      - common.yaml
