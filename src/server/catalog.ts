import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import { suggestion } from '../core/suggest.ts';
import { formatDiagnostic } from '../dsl/diagnostic.ts';
import { filesAt, isModule, loadFile } from '../engine/load.ts';
import type { LoadedWorkflow } from '../hosts/backend.ts';
import type { ServerLog } from './log.ts';

const SCAN_INTERVAL = 500;

/**
 * Identifies a file's version, following symbolic links. Files are polled because a mounted folder is updated by
 * swapping a link, which a file watcher would miss.
 */
function versionOf(file: string): string {
  const found = statSync(file, { throwIfNoEntry: false });
  return [found?.ino, found?.size, found?.ctimeMs].join();
}

/**
 * The workflows that can be started, reloaded when their files change. A run stays pinned to the version that it
 * started with.
 */
export class Catalog {
  /** Why a file's latest text is not in use, by its path. */
  readonly problems = new Map<string, string>();
  private readonly offered: Map<string, LoadedWorkflow>;
  /** For each configured path, its files and their versions. */
  private readonly listed = new Map<string, [string, string][]>();
  private seen = new Map<string, string>();
  private readonly loaded = new Map<string, string>();

  constructor(
    private readonly paths: string[],
    private readonly steps: readonly string[],
    /**
     * The workflows that the host runs. A workflow stays here after its file is removed, so that its runs can finish.
     */
    private readonly hosted: Map<string, LoadedWorkflow>,
    private readonly log: ServerLog,
  ) {
    this.offered = new Map(hosted);
  }

  get all(): LoadedWorkflow[] {
    return [...this.offered.values()];
  }

  get(name: string): LoadedWorkflow {
    const workflow = this.offered.get(name);
    if (workflow) return workflow;
    throw new EngineError(
      'not-found',
      `there is no workflow ${JSON.stringify(name)}${suggestion(name, this.offered.keys())}`,
    );
  }

  /**
   * Polls the files until aborted. Code modules count as loaded at their current version, since they were imported at
   * start-up.
   */
  async watch(until: AbortSignal): Promise<void> {
    this.seen = await this.scan();
    for (const [file, version] of this.seen) if (isModule(file)) this.loaded.set(file, version);
    while (await sleep(SCAN_INTERVAL, true, { signal: until }).catch(() => false)) await this.refresh();
  }

  private async scan(): Promise<Map<string, string>> {
    for (const path of this.paths) {
      try {
        this.listed.set(
          path,
          (await filesAt(path)).map((file) => [resolve(file), versionOf(file)]),
        );
        this.problems.delete(`${path}/`);
      } catch (error) {
        // Keep the last listing: a folder that is being replaced has not withdrawn its workflows.
        this.reportProblem(`${path}/`, messageOf(error));
      }
    }
    return new Map([...this.listed.values()].flat());
  }

  private async refresh(): Promise<void> {
    const before = this.seen;
    this.seen = await this.scan();
    // Load a file only once it is unchanged between two scans. A half-written file may be a valid workflow that ends
    // too soon.
    const stable = [...this.seen].filter(([file, version]) => before.get(file) === version);
    const known = new Set([...this.loaded.keys(), ...this.all.map(({ file }) => file!)]);
    const gone = [...known].filter((file) => !this.seen.has(file) && !before.has(file));
    const changed = stable.filter(([file, version]) => this.loaded.get(file) !== version);
    if (gone.length + changed.length === 0) return;
    for (const file of gone) this.withdraw(file);
    // Retry the files that were refused, since a clash of names may have gone.
    const refused = stable.filter(([file]) => this.problems.has(file));
    for (const [file, version] of [...changed, ...refused]) await this.load(file, version);
    // Mark removals last, so that a renamed file's schedule is not interrupted.
    for (const [name, workflow] of this.hosted)
      if (!this.offered.has(name) && !workflow.isRemoved) this.hosted.set(name, { ...workflow, isRemoved: true });
  }

  private async load(file: string, version: string): Promise<void> {
    this.loaded.set(file, version);
    if (isModule(file))
      return this.reportProblem(file, `${file} has changed, and code is loaded only when the server starts`);
    try {
      const { workflows, remarks } = await loadFile(file, this.steps);
      if (versionOf(file) !== version) return;
      const workflow = workflows[0]!;
      const other = this.offered.get(workflow.name);
      if (other && other.file !== file)
        throw new Error(`${file} names its workflow ${workflow.name}, as ${other.file} does`);
      this.problems.delete(file);
      if (other?.pinned?.hash === workflow.pinned!.hash) return;
      this.withdraw(file, workflow.name);
      for (const workflows of [this.offered, this.hosted]) workflows.set(workflow.name, workflow);
      for (const remark of remarks) if (remark.severity === 'warning') this.log('warn', formatDiagnostic(remark));
      this.log('info', `loaded ${workflow.name} from ${file}`);
    } catch (error) {
      this.reportProblem(file, messageOf(error));
    }
  }

  private withdraw(file: string, kept?: string): void {
    if (kept === undefined) for (const known of [this.loaded, this.problems]) known.delete(file);
    for (const { name } of this.all.filter((workflow) => workflow.file === file && workflow.name !== kept)) {
      this.offered.delete(name);
      this.log('info', `${name} is no longer in ${file}: its runs go on, and no more can be started`);
    }
  }

  private reportProblem(key: string, problem: string): void {
    if (this.problems.get(key) !== problem) this.log('error', `not reloaded: ${problem}`);
    this.problems.set(key, problem);
  }
}
