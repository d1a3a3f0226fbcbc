import Database from 'better-sqlite3';

/** Lists read only the table of runs, so copies of a real run's row fill them. The copies have no history. */
export function copyRun(file, id, copies) {
  const db = new Database(file);
  const columns = db.pragma('table_info(runs)').map(({ name }) => name);
  const copied = columns.filter((name) => name !== 'key' && name !== 'id');
  db.prepare(
    `WITH RECURSIVE serial (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM serial WHERE n < @copies)
     INSERT INTO runs (id, ${copied}) SELECT id || '-' || n, ${copied} FROM serial, (SELECT * FROM runs WHERE id = @id)`,
  ).run({ id, copies });
  db.close();
}
