const mayImport = {
  core: [],
  migrations: [],
  client: ['core'],
  api: ['core', 'migrations'],
  cutover: ['core', 'client'],
  cdktf: ['core', 'client', 'cutover'],
  cli: ['core', 'client', 'cutover', 'cdktf', 'api'],
};

const layers = Object.entries(mayImport).map(([folder, allowed]) => ({
  name: `layer-${folder}`,
  severity: 'error',
  from: { path: `^${folder}/` },
  to: {
    path: '^[^/]+/',
    pathNot: `^(${[folder, ...allowed, 'node_modules'].join('|')})/`,
    dependencyTypesNot: ['core'],
  },
}));

module.exports = {
  forbidden: [
    ...layers,
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'core-is-pure',
      severity: 'error',
      from: { path: '^core/' },
      to: { pathNot: '^(core/|node_modules/(typebox|ajv|js-yaml|fastest-levenshtein)/)' },
    },
    {
      name: 'short-commands-stay-light',
      severity: 'error',
      from: { path: '^cli/' },
      to: { path: '^(api/|cdktf/)', dependencyTypesNot: ['dynamic-import', 'type-only'] },
    },
    {
      name: 'cdktf-is-imported-once',
      comment: 'CDKTF is archived. One importing file keeps a move to its fork small.',
      severity: 'error',
      from: { pathNot: '^cdktf/toolkit\\.ts$' },
      to: { path: '^node_modules/(cdktf|@cdktf)/' },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default'] },
  },
};
