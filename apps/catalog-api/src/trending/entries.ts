import type { CategoryRanking, HomeRanking, Leaders } from './rankings.js';
import type { Saved, SavedCategory } from './trending.repository.js';
import { HOME_SIZE, RANKING_SIZE } from './trending.schemas.js';

// Turns what a pass has saved into what the cache holds.

export type Period = Pick<CategoryRanking, 'window' | 'generatedAt' | 'timing'>;

export function homeRankingOf(period: Period, { ranking, categories }: Saved): HomeRanking {
  const bySlug = new Map(categories.map((each) => [each.category.slug, each]));
  const leaders = ranking!
    .slice(0, HOME_SIZE.categories)
    .map(({ slug }) => leadersOf(bySlug.get(slug)));
  return { ...period, categories: ranking!, leaders };
}

export function categoryRankingOf(period: Period, saved: SavedCategory): CategoryRanking {
  const { category, ids, figures, offers } = saved;
  const listings = offers.map(([at, title, attributes], index) => {
    const [score, salesCount, previousSalesCount, unitsSold, reviewCount, averageRating] =
      figures[at]!;
    const sales = { salesCount, previousSalesCount, unitsSold };
    return {
      rank: index + 1,
      id: ids[at]!,
      title,
      score,
      ...sales,
      reviewCount,
      averageRating,
      attributes,
    };
  });
  const inStock = offers.map(([, , , isInStock, sellerId, productId]) =>
    isInStock ? { sellerId, productId } : null,
  );
  const leaders = { ids, sales: figures.map(([, salesCount]) => salesCount) };
  return { ...period, category, listings, leaders, inStock };
}

/** Each read of the home page confirms those that it passes over, so few of them may be sold out. */
function leadersOf(saved: SavedCategory | undefined): Leaders {
  const { ids = [], figures = [], offers = [] } = saved ?? {};
  const room = { inStock: RANKING_SIZE, soldOut: HOME_SIZE.listings as number };
  const kept = [...ids.keys()].filter((at) => room[figures[at]![6] ? 'inStock' : 'soldOut']-- > 0);
  return {
    ids: kept.map((at) => ids[at]!),
    sales: kept.map((at) => figures[at]![1]),
    cards: offers.map(([at, title, attributes, , sellerId, productId]) => ({
      id: ids[at]!,
      title,
      attributes,
      sellerId,
      productId,
    })),
  };
}
