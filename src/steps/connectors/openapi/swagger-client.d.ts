/** The package ships no types. These cover the two functions in use. */
declare module 'swagger-client' {
  const SwaggerClient: {
    resolve(options: {
      spec: object;
      skipNormalization: boolean;
      allowMetaPatches: boolean;
      pathDiscriminator: string[];
    }): Promise<{ spec: unknown; errors?: { message: string }[] }>;

    buildRequest(options: { spec: object; operationId: string; parameters: object; contextUrl: string }): {
      url: string;
      headers: Record<string, string>;
      body?: string;
    };
  };
  export default SwaggerClient;
}
