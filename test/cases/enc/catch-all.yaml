groups:
  default:
    priority: -100
    match: { certname: "*", role: roles::default }
    admit: { role: roles::default, environment: production }
    classes: [base]
