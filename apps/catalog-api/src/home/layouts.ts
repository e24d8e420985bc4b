import type { CachedValue } from '#cache';
import type { CategoryRanking, HomeRanking } from '../trending/rankings.js';
import type { Layout } from './blocks.js';
import type { CategoryPage, Home, HomeListing, HomeQuery } from './home.schemas.js';
import type { Shelf } from './shelves.js';

/** A short shelf for each of the first categories. */
export class HomeLayout implements Layout {
  readonly name: string;

  constructor(
    readonly ranking: CachedValue<HomeRanking>,
    private readonly query: HomeQuery,
  ) {
    this.name = `${query.window} ${query.categories}x${query.listings}`;
  }

  shelves(): Shelf[] {
    const { categories, leaders } = this.ranking;
    return categories
      .slice(0, this.query.categories)
      .map(({ slug }, index) => ({ slug, ...leaders[index]!, size: this.query.listings }));
  }

  body(shown: HomeListing[][]): Home {
    const { window, generatedAt, categories } = this.ranking;
    const filled = shown.map((listings, index) => ({ ...categories[index]!, listings }));
    return { window, generatedAt, categories: filled };
  }
}

/** One category's long shelf. */
export class CategoryLayout implements Layout {
  readonly name: string;

  constructor(
    readonly ranking: CachedValue<CategoryRanking>,
    private readonly size: number,
  ) {
    this.name = `${ranking.window} ${size} of ${ranking.category.slug}`;
  }

  shelves(): Shelf[] {
    const { category, leaders, listings, soldOut } = this.ranking;
    const cards = listings.filter(({ id }) => !soldOut.includes(id));
    return [{ slug: category.slug, ids: leaders, cards, size: this.size }];
  }

  body([listings]: HomeListing[][]): CategoryPage {
    const { window, generatedAt, category } = this.ranking;
    return { window, generatedAt, category, listings: listings! };
  }
}
