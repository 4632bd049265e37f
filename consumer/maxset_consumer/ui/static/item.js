// The items that a search finds, and what goes with one of them.

import { choices, chooseItem, itemButton } from "./address.js";
import { button, byId, chip, chips, element, fill } from "./dom.js";
import { numbers, withBar } from "./lists.js";
import { drawTable } from "./table.js";
import { amount, counted, figure, percent } from "./words.js";

function* notesOn({ count, baskets, failure, caveats }, { companions, partners }) {
  if (companions) {
    if (count)
      yield `It is in ${counted(count, "basket")}, or ${percent(count / baskets)} of all. Lift is how many times more often the two meet than by chance.`;
    yield* caveats;
    if (failure) yield `These figures may be old: ${failure}`;
  } else if (failure) {
    yield `The worker could not be asked: ${failure}.`;
    if (partners)
      yield "These are the least that the snapshot proves. True counts, and their order, may be very different.";
  } else yield "Asking the worker…";
}

function drawChoices({ found_items }) {
  const back = [
    button("choice", "back", () => chooseItem(""), "← All items"),
    element("span", "quiet", "Only"),
    chip(choices().get("item")),
  ];
  const found = found_items.length ? [element("span", "quiet", "Items"), ...found_items.map(itemButton)] : [];
  // An item may be too rare to be among those that the page knows by name.
  const typed = choices().get("search")?.trim();
  const rare =
    typed && !typed.includes(",")
      ? [button("choice", typed, () => chooseItem(typed), "Look up the exact name ", chip(typed))]
      : [];
  fill(byId("found-items"), choices().has("item") ? back : found.length ? found : rare);
}

export function drawItem(view) {
  const { item, lists } = view;
  drawChoices(view);
  byId("companions").hidden = !item;
  if (!item) return;
  const name = lists.partners ? "partners" : "companions";
  drawTable(byId("companions"), lists[name], {
    name,
    title: ["What goes with ", chip(item.name)],
    notes: [...notesOn(item, lists)],
    none: item.count
      ? "Nothing does."
      : item.caveats?.length
        ? "Nothing was found."
        : "No basket in the window holds this item.",
    columns: [
      { field: "item", title: "Item", isText: true, cell: (row) => chips([row.item]) },
      numbers("count", "Together", figure),
      numbers("at_least", "Together, at least", figure),
      withBar("confidence", "Of its baskets", lists.companions?.rows ?? []),
      numbers("lift", "Lift", (lift) => lift.toFixed(2)),
      numbers("value", "Value", amount),
    ],
    keyOf: (row) => row.item,
    onClick: (row) => chooseItem(row.item),
  });
}
