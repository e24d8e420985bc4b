// A spreadsheet may split on another delimiter than ours, so a cell can start after any of them.
const CELL_START = String.raw`(?<=^|[,;|\t\r\n])`;
const FORMULA = String.raw`(?=[ "']*[-=+@－＝＋＠])`;
const UNGUARDED = new RegExp(CELL_START + FORMULA, 'g');
const GUARDED = new RegExp(`${CELL_START}'${FORMULA}`, 'g');

/** Puts an apostrophe before whatever a spreadsheet could run. */
export function guard(cell: string): string {
  return cell.replace(UNGUARDED, "'");
}

/** Takes away exactly the apostrophes that `guard` added. */
export function unguard(cell: string): string {
  return cell.replace(GUARDED, '');
}
