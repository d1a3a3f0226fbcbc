/** Stands above an incident's error. A group's card names the `run` that it speaks for. */
export const RetryUnderWay = ({ run }: { run?: string }) => (
  <p class="banner busy" role="status">
    A retry is under way
    {run !== undefined && (
      <>
        {' '}
        in the run <bdi>{run}</bdi>
      </>
    )}
    . The error below is from before it.
  </p>
);
