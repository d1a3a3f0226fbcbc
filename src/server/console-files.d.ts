/** The console's build writes this module, so that an application's bundler takes the files along. */
declare module '#console-files' {
  /** The content of each file in base64, by its path. */
  export const files: Record<string, string>;
}
