import { messageOf, standardFailure } from '../../../core/failure.ts';

/** For importing a module that needs optional packages. */
export async function needing<Module>(what: string, packages: string, importing: Promise<Module>): Promise<Module> {
  try {
    return await importing;
  } catch (cause) {
    if (!/^Cannot find (package|module) /.test(messageOf(cause))) throw cause;
    const detail = `${what} needs a package that is not installed. To install it: npm install ${packages}`;
    throw standardFailure('configuration', detail, { retryable: false, outcomeUnknown: false });
  }
}
