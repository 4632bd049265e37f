// A change's figures. It is judged by share, and a count can rise as its share falls while a window fills.

import { figure, percent } from "./words.js";

export function sharesOf({ old_count, old_baskets, new_count, new_baskets }) {
  return [old_count === null ? null : old_count / (old_baskets || 1), new_count / (new_baskets || 1)];
}

// The figures that agree with the word, and then the others.
export function changeFigures(change) {
  const [before, after] = sharesOf(change);
  const { old_count, old_baskets, new_count, new_baskets } = change;
  if (before === null) return [`rare → ${percent(after)}`, `${figure(new_count)} of ${figure(new_baskets)}`];
  const shares = `${percent(before)} → ${percent(after)}`;
  const counts = `${figure(old_count)} of ${figure(old_baskets)} → ${figure(new_count)} of ${figure(new_baskets)}`;
  // With a minimum count, a set can appear while its share falls.
  const isRise = ["appeared", "rose"].includes(change.change);
  return isRise === after > before ? [shares, counts] : [counts, shares];
}
