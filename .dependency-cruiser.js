// From the bottom up. A folder imports only from those before it.
const LAYERS = [
  'core',
  'jq',
  'dsl|workflow',
  'codec',
  'steps',
  'store',
  'hosts',
  'engine',
  'verify',
  'testing',
  'server',
  'cli',
  'console',
];
const DETERMINISTIC = '^src/(core|jq|dsl|workflow)/';

const importsPointDown = LAYERS.slice(0, -1).map((layer, index) => ({
  name: 'imports-point-down',
  severity: 'error',
  from: { path: `^src/(${layer})/` },
  to: { path: `^src/((${LAYERS.slice(index + 1).join('|')})/|index\\.ts)` },
}));

const keptApart = (group) => ({
  name: 'siblings-stay-apart',
  severity: 'error',
  from: { path: `^src/(${group})/` },
  to: { path: `^src/(${group})/`, pathNot: '^src/$1/' },
});

export default {
  forbidden: [
    ...importsPointDown,
    keptApart('dsl|workflow'),
    keptApart('store/sqlite|store/postgres'),
    keptApart('hosts/embedded|hosts/temporal'),
    {
      name: 'no-cycles',
      severity: 'error',
      from: { path: '^src/(hosts|store)/' },
      to: { circular: true },
    },
    {
      name: 'hosts-know-only-the-store-interface',
      severity: 'error',
      from: { path: '^src/hosts/' },
      to: { path: '^src/store/.+/|/better-sqlite3/' },
    },
    {
      name: 'only-types-from-the-server',
      severity: 'error',
      from: { path: '^src/console/' },
      to: {
        path: '^src/(codec|steps|store|hosts/.+/|engine|verify|testing|server|cli)',
        dependencyTypesNot: ['type-only'],
      },
    },
    {
      name: 'no-node-in-the-sandbox',
      severity: 'error',
      from: { path: DETERMINISTIC },
      to: { dependencyTypes: ['core'] },
    },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
  },
};
