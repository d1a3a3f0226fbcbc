import { optionalPeer } from '../../optional-peer.ts';
import { misconfigured } from '../http/input.ts';

export const loadLibraries = optionalPeer({
  neededBy: 'gRPC',
  install: '@grpc/grpc-js@1 protobufjs@8',
  toError: misconfigured,
  load: async (explain) => ({
    grpc: await import('@grpc/grpc-js').catch(explain),
    protobuf: (await import('protobufjs').catch(explain)).default,
    protojson: (await import('protobufjs/ext/protojson.js').catch(explain)).default,
  }),
});

export type GrpcLibraries = Awaited<ReturnType<typeof loadLibraries>>;
