// Takes the place of the plain entities, so the README's `user` definition caches these.
import { Field, ObjectType } from '@nestjs/graphql';
import { Exclude, Expose, Transform } from 'class-transformer';
import { Column, Entity, ManyToOne, PrimaryColumn } from 'typeorm';

@Entity()
@ObjectType()
export class Team {
  @PrimaryColumn()
  @Field()
  name!: string;
}

@Entity()
@ObjectType()
export class User {
  @PrimaryColumn()
  id!: string;

  @Column()
  name!: string;

  @Column('timestamptz')
  @Field()
  joinedAt!: Date;

  @Column('bigint', { transformer: { from: BigInt, to: String } })
  @Field(() => String)
  @Transform(({ value }) => String(value))
  credits!: bigint;

  /** In the schema, so that only `@Exclude()` keeps it from a client. */
  @Column()
  @Field({ nullable: true })
  @Exclude()
  passwordHash!: string;

  @ManyToOne(() => Team, { eager: true })
  @Field(() => Team)
  team!: Team;

  @Field(() => String)
  @Expose()
  get label(): string {
    return `${this.name} of ${this.team.name}`;
  }
}
