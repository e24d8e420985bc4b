import type { CachedValue } from '#cache';
import type { CategoryRanking, HomeRanking } from '../trending/rankings.js';
import type { Layout } from './blocks.js';
import type { CategoryPage, Home, HomeListing, HomeQuery, ShelfQuery } from './home.schemas.js';
import type { Shelf } from './shelves.js';

/** A short shelf for each of the first categories. */
export class HomeLayout implements Layout {
  readonly name: string;

  constructor(
    readonly ranking: CachedValue<HomeRanking>,
    private readonly query: HomeQuery,
  ) {
    this.name = `${nameOf(query)} x${query.categories}`;
  }

  shelves(): Shelf[] {
    const { categories, leaders } = this.ranking;
    return categories
      .slice(0, this.query.categories)
      .map(({ slug }, index) => ({ slug, ...leaders[index]!, rules: this.query }));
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
    private readonly query: ShelfQuery,
  ) {
    this.name = `${nameOf(query)} of ${ranking.category.slug}`;
  }

  shelves(): Shelf[] {
    const { category, leaders, listings, inStock } = this.ranking;
    const cards = listings.flatMap((listing, at) =>
      inStock[at] ? { ...listing, ...inStock[at] } : [],
    );
    return [{ slug: category.slug, ...leaders, cards, rules: this.query }];
  }

  body([listings]: HomeListing[][]): CategoryPage {
    const { window, generatedAt, category } = this.ranking;
    return { window, generatedAt, category, listings: listings! };
  }
}

function nameOf({ window, listings, perSeller, minSales }: ShelfQuery): string {
  return `${window} ${listings} ${perSeller} ${minSales}`;
}
