// A peer on Nest and Fastify, with no validation, metrics or logging. Its loader asks the service.
import compress from '@fastify/compress';
import { CacheInterceptor, CacheModule } from '@nestjs/cache-manager';
import {
  applyDecorators,
  Controller,
  Get,
  Header,
  Module,
  Req,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { Peer, Tier } from '../names.js';
import { getJson } from '../raw-get.js';
import { AllowAllGuard } from './allow-all.guard.js';
import { keyvStore, PEER_CACHES, type Read, TTL_MS } from './peers.js';
import { HOST, PORT, READY_PATH, readSetup } from './process.js';

export interface PeerSetup {
  readonly peer: Peer;
  readonly tier: Tier;
  readonly origin: string;
  readonly guarded: boolean;
  readonly compresses: boolean;
  readonly asText: boolean;
  readonly corsOrigin: string | undefined;
}

const { peer, tier, origin, guarded, compresses, asText, corsOrigin } = readSetup<PeerSetup>();
const intercepts = peer === 'nest-cache-manager';
const load: Read = (path) =>
  getJson(origin + path).then((value) => (asText ? JSON.stringify(value) : value));
const read = intercepts ? load : PEER_CACHES[peer](tier, load).read;

@Controller()
class PeerController {
  @Get(['trending', 'categories', 'listings/:id', 'sellers/:id'])
  @UseGuards(...(guarded ? [AllowAllGuard] : []))
  @UseInterceptors(...(intercepts ? [CacheInterceptor] : []))
  @applyDecorators(...(asText ? [Header('content-type', 'application/json; charset=utf-8')] : []))
  read(@Req() { url }: { url: string }): Promise<unknown> {
    return read(url);
  }

  @Get(READY_PATH)
  ready(): void {}
}

@Module({
  imports: intercepts ? [CacheModule.register({ stores: [keyvStore(tier)], ttl: TTL_MS })] : [],
  controllers: [PeerController],
})
class PeerModule {}

const adapter = new FastifyAdapter({ skipMiddie: true });
// Only where a row needs it, since it hooks every reply. One call is cheaper than a zlib stream.
if (compresses) await adapter.getInstance().register(compress, { syncThreshold: 65_536 });
const app = await NestFactory.create(PeerModule, adapter, { logger: ['error'] });
if (corsOrigin) app.enableCors({ origin: [corsOrigin] });
await app.listen(PORT, HOST);
