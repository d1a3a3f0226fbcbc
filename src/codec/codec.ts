/** What all user data passes through on its way to storage. Replace it to use a key management service. */
export interface Codec {
  encode(plain: Uint8Array): Uint8Array | Promise<Uint8Array>;
  /** Throws if the data was altered, or if its key is not at hand. */
  decode(encoded: Uint8Array): Uint8Array | Promise<Uint8Array>;
}
