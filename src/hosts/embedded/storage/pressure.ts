/** With fewer runs writing, a round trip to another thread costs more than it saves. */
const SMALLEST_CROWD = 32;
/** A burst is over before a thread has started. */
const COMMITS_IN_A_BURST = 50;
/** Milliseconds. Beyond it the disk is what holds runs up, and two smaller commits would wait for it twice. */
const MOST_TIME_FOR_A_WRITE = 0.08;
/** How much of its weight a commit keeps with each one that follows. */
const MEMORY = 0.98;

/** Tells from recent commits whether the processor limits the engine, so that a second thread would help. */
export class Pressure {
  private crowdedCommits = 0;
  private time = 0;
  private writes = 0;

  record(writes: number, milliseconds: number): void {
    if (writes >= SMALLEST_CROWD) this.crowdedCommits++;
    this.time = this.time * MEMORY + milliseconds;
    this.writes = this.writes * MEMORY + writes;
  }

  isHigh(writers: number): boolean {
    const isCrowded = writers >= SMALLEST_CROWD && this.crowdedCommits > COMMITS_IN_A_BURST;
    return isCrowded && this.time < this.writes * MOST_TIME_FOR_A_WRITE;
  }
}
