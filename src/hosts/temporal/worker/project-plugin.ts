import { isBuiltin } from 'node:module';
import { dirname, isAbsolute } from 'node:path';
import type { Compiler, RuleSetRule } from 'webpack';
import { builtFile } from '../../../steps/package-files.ts';
import { aliasedModule, jsxOf, type Project, projectOf } from '../../project.ts';

interface SwcLoader {
  loader: string;
  options: { jsc: { parser: object } };
}

const isUsers = (file: string) => isAbsolute(file) && !/node_modules/.test(file) && !file.startsWith(builtFile(''));

/** A webpack plugin that resolves and compiles each of the user's modules by its nearest tsconfig.json. */
export class ProjectPlugin {
  private readonly byFolder = new Map<string, Project>();

  /** The tsconfig.json files that were read. */
  get files(): string[] {
    return [...new Set([...this.byFolder.values()].flatMap(({ file }) => file ?? []))];
  }

  apply({ hooks }: Compiler): void {
    hooks.normalModuleFactory.tap('unwind', (factory) =>
      factory.hooks.beforeResolve.tap('unwind', (wanted) => {
        const { request, contextInfo } = wanted;
        if (!isUsers(contextInfo.issuer) || isBuiltin(request) || request === 'unwind/workflow') return;
        wanted.request = aliasedModule(this.projectOf(contextInfo.issuer), request) ?? request;
      }),
    );
  }

  /** A rule for JSX, from the SDK's rule for TypeScript. */
  jsxRule(typescript: RuleSetRule): RuleSetRule {
    const { loader, options } = typescript.use as SwcLoader;
    return {
      ...typescript,
      test: /\.[jt]sx$/,
      use: ({ resource }) => {
        const react = { ...jsxOf(this.projectOf(resource!)), development: false };
        const jsc = { ...options.jsc, parser: { ...options.jsc.parser, tsx: true }, transform: { react } };
        return [{ loader, options: { ...options, jsc } }];
      },
    };
  }

  private projectOf(module: string): Project {
    const folder = dirname(module);
    if (!this.byFolder.has(folder)) this.byFolder.set(folder, projectOf(module));
    return this.byFolder.get(folder)!;
  }
}
