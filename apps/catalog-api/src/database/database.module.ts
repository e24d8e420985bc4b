import { Global, Module } from '@nestjs/common';
import { Settings } from '../settings/settings.js';
import { Database } from './database.js';
import { DatabaseLife } from './life.js';
import { DatabaseReach } from './reach.js';

@Global()
@Module({
  providers: [
    DatabaseLife,
    DatabaseReach,
    {
      provide: Database,
      inject: [Settings, DatabaseLife],
      useFactory: ({ databaseUrl, dbPoolMax }: Settings, life: DatabaseLife) =>
        new Database({ url: databaseUrl, poolMax: dbPoolMax, life }),
    },
  ],
  exports: [Database, DatabaseLife, DatabaseReach],
})
export class DatabaseModule {}
