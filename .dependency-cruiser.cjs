const mayImport = {
  core: [],
  migrations: [],
  io: ['core'],
  client: ['core', 'io'],
  provider: ['core', 'client'],
  inventory: ['core', 'io'],
  sources: ['core', 'io', 'inventory'],
  gate: ['core', 'io', 'client', 'sources'],
  api: ['core', 'io', 'migrations', 'sources'],
  cdktf: ['core', 'io', 'client', 'provider', 'sources', 'gate'],
  cli: ['core', 'io', 'client', 'inventory', 'sources', 'gate', 'cdktf', 'api'],
};

/** Inside these folders, a subfolder may import only itself and those before it, and never a file at the top. */
const stages = {
  core: [
    'text',
    'errors',
    'values',
    'model',
    'match',
    'schemas',
    'codec',
    'validate',
    'classify',
    'plan',
    'gate',
    'redaction',
  ],
  api: ['json', 'signing', 'store', 'replica', 'access', 'private-postgres', 'usecases', 'jobs', 'http', 'console'],
};

/** The only files that may lie outside those subfolders. */
const startUp = '^api/(app|chores|serve|server|services|settings)\\.ts$';

const folderRules = Object.entries(mayImport).map(([folder, allowed]) => ({
  name: `imports-of-${folder}`,
  severity: 'error',
  from: { path: `^${folder}/` },
  to: {
    path: '^[^/]+/',
    pathNot: `^(${[folder, ...allowed, 'node_modules'].join('|')})/`,
    dependencyTypesNot: ['core'],
  },
}));

const stageRules = Object.entries(stages).flatMap(([folder, names]) => [
  ...names.map((name, index) => ({
    name: `imports-of-${folder}-${name}`,
    severity: 'error',
    from: { path: `^${folder}/${name}/` },
    to: { path: `^${folder}/`, pathNot: `^${folder}/(${names.slice(0, index + 1).join('|')})/` },
  })),
  {
    name: `${folder}-has-only-its-stages`,
    severity: 'error',
    from: {},
    to: { path: `^${folder}/`, pathNot: [`^${folder}/(${names.join('|')})/`, startUp] },
  },
]);

module.exports = {
  forbidden: [
    ...folderRules,
    ...stageRules,
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
    {
      name: 'core-is-pure',
      severity: 'error',
      from: { path: '^core/' },
      to: { pathNot: '^(core/|node_modules/(typebox|ajv|js-yaml|fastest-levenshtein|ipaddr\\.js|re2js)/)' },
    },
    {
      name: 'sql-stays-in-the-store',
      severity: 'error',
      from: { pathNot: '^(api/store|bench)/' },
      to: { path: '^node_modules/(kysely|pg|@types/pg)/' },
    },
    {
      name: 'one-http-client',
      severity: 'error',
      from: { pathNot: '^io/http\\.ts$' },
      to: { path: '^node_modules/undici/' },
    },
    {
      name: 'sources-are-reached-through-the-registry',
      severity: 'error',
      from: { pathNot: '^sources/' },
      to: { path: '^sources/', pathNot: '^sources/(enc-executable|import|open|registry|remote|source)\\.ts$' },
    },
    {
      name: 'commands-need-no-cdktf',
      severity: 'error',
      from: { path: '^(cli|api)/' },
      to: { path: '^cdktf/toolkit\\.ts$', reachable: true },
    },
    {
      name: 'constructs-load-nothing-of-the-server',
      severity: 'error',
      from: { path: '^cdktf/[^/]+\\.ts$' },
      to: { path: '^(api|client|gate|io|sources)/', dependencyTypesNot: ['type-only'] },
    },
    {
      name: 'short-commands-stay-light',
      severity: 'error',
      from: { path: '^cli/' },
      to: { path: '^(api/|cdktf/)', dependencyTypesNot: ['dynamic-import', 'type-only'] },
    },
    {
      name: 'cdktf-is-imported-once',
      comment: 'The build swaps this one import to make encapi/cdktn.',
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
