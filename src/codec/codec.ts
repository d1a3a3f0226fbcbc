/** Encodes all user data on its way to storage. Supply your own to use a key management service. */
export interface Codec {
  encode(plain: Uint8Array): Uint8Array | Promise<Uint8Array>;
  /** Throws if the data was altered, or if its key is not available. */
  decode(encoded: Uint8Array): Uint8Array | Promise<Uint8Array>;
  /**
   * A keyed hash of the data, such as an HMAC, under each key that is in use, the current key first. Runs can be found
   * by their tags only if the codec has this.
   */
  digests?(plain: Uint8Array): Uint8Array[] | Promise<Uint8Array[]>;
}
