import { z } from 'zod';
import { suggestion } from '../../core/suggest.ts';
import { compileAddress, referredTo, resolveUrl } from './external.ts';
import { fields, textOrMap } from './shapes.ts';
import { type Address, homeOf, Site } from './site.ts';

export const catalogShape = z.lazy(() => fields({ endpoint: textOrMap }));

const IN_CATALOG = /^(\w[\w.-]*):(\w[\w.+-]*)(?:@(.+))?$/;

/** Whether a call names a function outside the file. No step of a module is named like this. */
export const isExternalName = (name: string): boolean => /[:@/]/.test(name);

/** The URL of the raw file for a GitHub or GitLab page. */
function rawUrl(url: string): string {
  const [, repository, revision = 'HEAD', path] =
    /^https:\/\/github\.com\/([^/]+\/[^/]+)(?:\/(?:tree|blob)\/([^/]+))?(\/.*)$/.exec(url) ?? [];
  if (repository && !url.includes(`${repository}/raw/`))
    return `https://raw.githubusercontent.com/${repository}/${revision}${path}`;
  return url.replace(/\/-\/(tree|blob)\//, '/-/raw/');
}

function below(folder: string, path: string): string {
  const url = new URL(folder);
  url.pathname = url.pathname.replace(/\/?$/, `/${path}`);
  return url.href;
}

export function compileCatalog(reference: Site, name: string): Address {
  const [site, found] = reference.resolve('catalogs', name);
  const address = compileAddress(site.at('endpoint'), site.check(catalogShape, found).endpoint);
  const isGitLabRoot = address.url.startsWith('https://gitlab.com/') && !address.url.includes('/-/');
  return isGitLabRoot ? { ...address, url: below(address.url, '-/raw/HEAD') } : address;
}

/** Unless the file says otherwise, the default catalog is the folder that it is in. */
function catalogNamed(site: Site, name: string): Address {
  const home = homeOf(site.file);
  const names = Object.keys(home.use.catalogs ?? {});
  if (name === 'default' && !names.includes(name)) return { url: resolveUrl(new Site(home), '.') };
  if (!names.includes(name)) site.refuse(`use.catalogs has no ${JSON.stringify(name)}${suggestion(name, names)}`);
  return compileCatalog(site, name);
}

/** For `name:version@catalog`, or the URL or path of a function's file or folder. */
export function addressOfFunction(site: Site, call: string): Address {
  const [, name, version, catalog = 'default'] = IN_CATALOG.exec(call) ?? [];
  if (name) {
    const { url, authentication } = catalogNamed(site, catalog);
    return { url: rawUrl(below(url, `functions/${name}/${version}/function.yaml`)), authentication };
  }
  if (!call.includes('/')) site.refuse('a function in a catalog is called as name:version@catalog');
  const url = resolveUrl(site, call);
  const isFile = /\.(ya?ml|json)$/.test(new URL(url).pathname);
  return referredTo(rawUrl(isFile ? url : below(url, 'function.yaml')), site.file.external?.address);
}
