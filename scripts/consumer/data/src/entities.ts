export class Team {
  name!: string;
}

export class User {
  id!: string;
  name!: string;
  joinedAt!: Date;
  credits!: bigint;
  team!: Team;

  get label(): string {
    return `${this.name} of ${this.team.name}`;
  }
}
