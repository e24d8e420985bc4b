// A peer in a Nest app with no metrics or logging.
import { CacheInterceptor, CacheModule } from '@nestjs/cache-manager';
import { Controller, Get, Req, UseInterceptors } from '@nestjs/common';
import type { Peer, Tier } from '../names.js';
import { type AppSetup, Dto, load, serve, TrendingDto } from './nest-app.js';
import { keyvStore, PEER_CACHES, TTL_MS } from './peers.js';
import { readSetup } from './process.js';

export interface PeerSetup extends AppSetup {
  readonly peer: Peer;
  readonly tier: Tier;
}

const { peer, tier } = readSetup<PeerSetup>();
const intercepts = peer === 'nest-cache-manager';
const read = intercepts ? load : PEER_CACHES[peer](tier, load).read;

@Controller()
class PeerController {
  @Get(['trending', 'listings/:id', 'sellers/:id'])
  @UseInterceptors(...(intercepts ? [CacheInterceptor] : []))
  read(@Req() { url }: { url: string }, @Dto _query?: TrendingDto): Promise<unknown> {
    return read(url);
  }
}

await serve(
  PeerController,
  intercepts ? [CacheModule.register({ stores: [keyvStore(tier)], ttl: TTL_MS })] : [],
);
