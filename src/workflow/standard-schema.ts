/** What a schema found wrong, and where. */
export interface SchemaIssue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[] | undefined;
}

type Verdict<Checked> =
  { readonly value: Checked; readonly issues?: undefined } | { readonly issues: readonly SchemaIssue[] };

/** A schema of Zod, Valibot, ArkType or another library that implements version 1 of https://standardschema.dev. */
export interface StandardSchema<Given = unknown, Checked = Given> {
  readonly '~standard': {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => Verdict<Checked> | Promise<Verdict<Checked>>;
    /** The standard's optional conversion to JSON Schema. */
    readonly jsonSchema?: { readonly input: (options: { readonly target: 'draft-07' }) => unknown } | undefined;
    readonly types?: { readonly input: Given; readonly output: Checked } | undefined;
  };
}

/** Some libraries' schemas are functions, so only the standard's own member is looked at. */
export const isStandardSchema = (value: unknown): value is StandardSchema =>
  typeof (value as Partial<StandardSchema> | null | undefined)?.['~standard']?.validate === 'function';
